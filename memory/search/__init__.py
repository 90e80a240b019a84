"""Search by meaning, by picture and for exact words. Start at `search.py`."""
