"""HLS: playlists, the download of segments, and their place in time. Start at `source.py`."""
