"""Episodes, their schematic and narrative layers, and digests, after GCAgent. Start at `episodes.py`."""
