"""Recordings that come over HTTP, and the folder that holds them. Start at `uploads.py`."""
