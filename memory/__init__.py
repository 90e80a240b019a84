"""Observations become scenes, names, captions, episodes and the graph; storage and search. Start at `builder.py`."""
