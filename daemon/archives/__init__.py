"""Footage to hand on, as a ZIP file of clips with a manifest. Start at `archives.py`."""
