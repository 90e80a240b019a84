"""A fixed camera's background, and what differs from it: activity, and things left or taken. Start at `model.py`."""
