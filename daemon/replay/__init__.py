"""Replays recordings into the memory. Start at `replay.py`."""
