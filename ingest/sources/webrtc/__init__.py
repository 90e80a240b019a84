"""WebRTC. Start at `whip.py` for a stream that is published to us, and at `whep.py` for one that is pulled."""
