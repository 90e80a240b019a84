"""Alerts, and their delivery. Start at `alerts.py` and `outbox.py`."""
