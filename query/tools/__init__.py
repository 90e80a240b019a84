"""Typed reads of the memory: visits, counts, times, words, pictures and coverage. Start at `visits.py`.

`browse/` holds the reads that the API's lists and the page make.
"""
