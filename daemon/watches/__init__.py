"""The tasks that keep watches. Start at `registry.py`."""
