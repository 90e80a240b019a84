"""One small Protocol per skill, its adapters, and the workers that run them. Start at `skills.py` and `client.py`."""
