"""What a served model does for watches. Start at `planning.py`."""
