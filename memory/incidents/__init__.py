"""What happened before a camera, told from tracks and activity. Start at `incidents.py`."""
