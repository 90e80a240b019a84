"""Key frames, and the text on screen. Start at `stage.py`."""
