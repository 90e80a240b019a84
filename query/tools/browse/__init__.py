"""Queries that browse the memory with no question: lists, counts, graph and snapshots. Start at `listings.py`."""
