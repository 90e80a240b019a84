"""The reading of a watch: its words become a condition. Start at `parser.py`."""
