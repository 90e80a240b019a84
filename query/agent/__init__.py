"""What a served model is shown, and how its replies cite it. Start at `prompt_items.py`."""
