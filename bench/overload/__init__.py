"""What a daemon does with more streams, or more questions, than it can hold. Start at `__main__.py`."""
