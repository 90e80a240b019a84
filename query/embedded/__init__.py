"""Answers with no model server, and their sentences. Start at `speech.py` and `pictures.py`."""
