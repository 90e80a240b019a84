"""Stores what was found late in a shed gap, as if it had been seen in time. Start at `gaps.py`."""
