"""Scenes and their captions, after MR. Video. Start at `scenes.py`."""
