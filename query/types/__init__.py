"""Questions, plans, results and answers as plain data. Start at `messages.py` and `plan.py`."""
