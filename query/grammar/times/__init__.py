"""Reads times: in questions, in watches and in schedules. Start at `phrases.py`."""
