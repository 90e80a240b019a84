"""The routes of the HTTP API, with a file for each resource. Start at `memory.py`."""
