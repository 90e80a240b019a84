"""The values that ingest hands on, with geometry, clocks and limits. Start at `media.py` and `observations.py`."""
