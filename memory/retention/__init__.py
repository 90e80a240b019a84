"""Expiry and forgetting. Start at `policy.py` for the first, and at `request.py` for the second."""
