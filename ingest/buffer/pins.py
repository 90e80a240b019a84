"""Pins: the intervals of one stream's video that are exempt from the clip buffer's usual eviction."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from framelore.ingest.types.intervals import IntervalSet

log = structlog.get_logger()

FILE_NAME = "pins.json"


@dataclass(frozen=True)
class Pins:
    alerts: IntervalSet = field(default_factory=IntervalSet)
    users: IntervalSet = field(default_factory=IntervalSet)

    def __sub__(self, gone: IntervalSet) -> "Pins":
        return Pins(self.alerts - gone, self.users - gone)


def read_pins(folder: Path, held: IntervalSet) -> Pins:
    """Where they are damaged, a user may have pinned any of the video that is `held`."""
    path = folder / FILE_NAME
    try:
        stored = json.loads(path.read_bytes())
        return Pins(*(IntervalSet((float(a), float(b)) for a, b in stored[key]) for key in ("alerts", "users")))
    except FileNotFoundError:
        return Pins()
    except (ValueError, LookupError, TypeError):
        log.error("the pins are damaged, so all this video is pinned. See `framelore pin`", path=str(path))
        # Or the next start would pin what is recorded until then, too.
        with suppress(OSError):
            write_pins(folder, Pins(users=held))
        return Pins(users=held)


def write_pins(folder: Path, pins: Pins) -> None:
    if pins == Pins():
        (folder / FILE_NAME).unlink(missing_ok=True)
        return
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{FILE_NAME}"
    with draft.open("w", encoding="utf-8") as file:
        json.dump({"alerts": list(pins.alerts), "users": list(pins.users)}, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / FILE_NAME)
