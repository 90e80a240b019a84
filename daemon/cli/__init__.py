"""The command line. Start at `parser.py`, and then `commands.py`."""
