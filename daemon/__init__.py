"""Wiring and lifecycle: the command line, HTTP, WebSocket, MQTT and metrics.

Start at `service.py`, which builds the parts, and `lifecycle.py`, which runs them.
"""
