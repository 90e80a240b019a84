"""The memory on disk: LanceDB tables behind a SQLite journal. Start at `store.py`."""
