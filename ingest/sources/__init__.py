"""Live sources, with a file or a package for each protocol. Start at `base.py` and `registry.py`."""
