"""The MQTT bridge, and Home Assistant's discovery. Start at `bridge.py`."""
