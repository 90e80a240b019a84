"""All reading of English. Start at `rules/sentences.txt` and `questions.py`."""
