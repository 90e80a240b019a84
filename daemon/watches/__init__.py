"""Runs the watches: a supervised task for each one on each stream. Start at `registry.py`."""
