"""A served model answers with the tools, in a bounded loop. Start at `loop.py`."""
