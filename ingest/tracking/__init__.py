"""Frames become sightings: detection, tracking, scenery, labels and colours. Start at `sightings.py`."""
