"""Places in the data folder that both their owner and `forget` must know."""

from pathlib import Path

RETAINED_FILE = "mqtt.json"
"""The list of the topics that the broker retains."""


def resume_cache_folder(data: Path, stream: str) -> Path:
    return data / "replays" / stream
