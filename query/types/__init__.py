"""Questions, queries, results and answers as plain data, and their sentences. Start at `messages.py`."""
