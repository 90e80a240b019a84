"""A month of memory against three days, and the scripted days that fill it. Start at `__main__.py`."""
