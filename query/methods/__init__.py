"""The methods of answering: `now`, `compute`, `recall`, `explore` and `sweep`. Start at `auto.py`."""
