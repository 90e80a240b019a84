"""The Model Context Protocol.

Start at `tools.py`. The SDK is slow to import, so nothing imports it before it is needed.
"""
