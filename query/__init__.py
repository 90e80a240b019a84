"""A question becomes a plan, evidence and an answer. Start at `answerer.py`."""
