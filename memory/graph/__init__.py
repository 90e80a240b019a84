"""The entity graph, after GraphVideoAgent. Start at `builder.py`; `graph.py` reads it."""
