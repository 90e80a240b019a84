"""The values that ingest hands down, and their limits. Start at `media.py` and `observations.py`."""
