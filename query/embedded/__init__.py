"""Answers with no model server: the routes, and their right to assert. Start at `answering.py`."""
