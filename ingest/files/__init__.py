"""Media files and their subtitles: reading one in time order, and cutting it. Start at `playback.py`."""
