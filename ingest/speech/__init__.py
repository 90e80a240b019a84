"""Speech recognition: VAD, endpointing and transcription turn sound into utterances. Start at `transcriber.py`."""
