"""Key frames, the pictures that memory keeps (not a codec's keyframes), and OCR. Start at `stage.py`."""
