"""What framelore costs, beside the same models run the plain way. Start at `__main__.py`."""
