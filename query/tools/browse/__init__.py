"""Queries that browse the memory with no question: lists, activity, graph and snapshots. Start at `listings.py`."""
