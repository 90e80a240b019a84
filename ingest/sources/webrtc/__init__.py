"""WebRTC: streams that are published to us (`whip.py`) or pulled (`whep.py`). Start at those."""
