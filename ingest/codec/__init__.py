"""Packets to frames and back, and what changed between frames. Start at `container.py` and `decoder.py`."""
