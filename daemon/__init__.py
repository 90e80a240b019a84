"""Wiring and lifecycle: the command line, HTTP, WebSocket, MQTT and metrics.

Start at `lifecycle.py` and `service.py`.
"""
