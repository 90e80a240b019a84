"""The clip buffer: it records segments, and gives back frames and clips. Start at `footage.py`."""
