"""What the rest of the daemon shares. It knows no transport. Start at `events.py`."""
