"""Live streams: which run, their way into memory, and load shedding. Start at `registry.py` and `stream.py`."""
