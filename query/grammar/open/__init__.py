"""What can be told of a question that no template reads, and of the words that may answer it. Start at `focus.py`."""
