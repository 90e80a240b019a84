"""Sound becomes utterances: voice detection, segmenting and transcription. Start at `transcriber.py`."""
