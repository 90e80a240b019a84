"""Planning by a served model, what such a model is shown, and how it cites that. Start at `prompt_items.py`."""
