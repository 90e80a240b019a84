"""Live sources: RTSP, RTMP, SRT, HTTP, HLS, WebRTC and paced files. Start at `base.py` and `registry.py`."""
