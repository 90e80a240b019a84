"""The HTTP application, its guards, and its client. Start at `app.py`."""
