"""Reads that several layers share. Start at `transcript.py` and `appearances.py`."""
