"""Each puts one model behind one Protocol of `skills.py`. Start at `registry.py`."""
