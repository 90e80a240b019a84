"""Each adapter puts one model behind one Protocol of `models/skills.py`. Start at `registry.py`."""
