"""Answers that are computed from the records, for a query that the grammar read whole. Start at `compute.py`."""
