"""The memory on disk: LanceDB tables behind a write-ahead journal in SQLite. Start at `store.py`."""
