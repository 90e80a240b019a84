"""Demuxing, decoding, encoding, resampling and motion detection. Start at `container.py` and `decoder.py`."""
