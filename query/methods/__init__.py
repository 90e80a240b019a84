"""The papers' methods, built from the tools, for a served model. Start at `catalogue.py`."""
