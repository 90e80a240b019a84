"""The records of the memory, and the windows that they are read in. Start at `records.py`."""
