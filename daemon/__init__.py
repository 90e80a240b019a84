"""Wiring and lifecycle: the command line, HTTP, WebSocket, MQTT and metrics."""
