"""Typed settings, their file and their checks. Start at `settings.py`."""
