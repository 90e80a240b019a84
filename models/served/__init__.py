"""Models behind OpenAI-compatible servers. Start at `router.py`."""
