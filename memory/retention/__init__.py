"""Retention, eviction and forgetting. Start at `policy.py`, `eviction.py` and `request.py`."""
