"""Parses English: a question's text becomes a plan. Start at `planner.py`. The word lists are in `rules/`."""
