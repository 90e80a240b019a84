"""The web page, and the routes that only it needs. Start at `routes.py`; the page itself is in `static/`."""
