"""A live connection: receive, record and reconnect. Start at `live.py`."""
