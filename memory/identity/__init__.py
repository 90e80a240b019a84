"""Re-identification: one stable name for each individual. Start at `reid.py`."""
