"""Frames become sightings: detection, tracking, labels and colours. Start at `sightings.py`."""
