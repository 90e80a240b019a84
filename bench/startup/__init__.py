"""How soon a daemon records, answers and sees its first car. Start at `__main__.py`."""
