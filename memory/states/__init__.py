"""The states that users teach for a zone. Start at `tracker.py`."""
