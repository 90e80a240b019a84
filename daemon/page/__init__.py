"""The web page, and the routes that only it needs."""
