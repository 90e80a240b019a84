"""Typed reads of the memory: visits, counts, times, words, pictures and coverage. Start at `visits.py`."""
