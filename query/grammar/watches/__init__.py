"""Parses a watch: its words become a condition. Start at `parser.py`."""
