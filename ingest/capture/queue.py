"""The bounded queue between a stream's recording thread and its reader. Putting never waits."""

import itertools
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from framelore.ingest.types.media import Connected, Faded, Frame, Lost, Media, Sense, Shed

MAX_WAIT: dict[Sense, float] = {"sight": 10.0, "hearing": 60.0}
"""Seconds of media that may wait. More rides out a longer pause of the reader, and puts it further behind."""
MAX_ITEMS = 2000
"""Of one sense, whatever their times say."""
MAX_NOTICES = 100
"""Connections and losses that may wait. Only the latest matter to a reader that has been away for so long."""


@dataclass(frozen=True)
class Undecoded:
    """A picture packet. It is decoded when it is read, so that decoding never holds up the recording."""

    time: float
    key: bool
    decode: Callable[[], list[Frame | Faded | Shed]]


CaptureItem = Media | Undecoded | Connected | Faded | Lost | Shed


class CaptureQueue:
    """Items come out in the order that they went in. What a full queue dropped is reported first, as Shed."""

    def __init__(self, wake: Callable[[], object]) -> None:
        self._wake = wake
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._media: dict[Sense, deque[tuple[int, CaptureItem]]] = {"sight": deque(), "hearing": deque()}
        self._notices: deque[tuple[int, CaptureItem]] = deque(maxlen=MAX_NOTICES)
        self._shed: dict[Sense, Shed] = {}
        self._awaits_key = False

    def put(self, item: CaptureItem) -> None:
        with self._lock:
            if isinstance(item, Connected | Faded | Lost | Shed):
                self._notices.append((next(self._numbers), item))
            else:
                self._put_media("sight" if isinstance(item, Frame | Undecoded) else "hearing", item)
        self._wake()

    def take(self) -> CaptureItem | None:
        with self._lock:
            if self._shed:
                return self._shed.popitem()[1]
            waiting = [queue for queue in (self._notices, *self._media.values()) if queue]
            return min(waiting, key=lambda queue: queue[0][0]).popleft()[1] if waiting else None

    def _put_media(self, sense: Sense, item: CaptureItem) -> None:
        queue = self._media[sense]
        if sense == "sight":
            if self._awaits_key and _needs_earlier(item):
                self._drop(sense, item)
                return
            self._awaits_key = False
        queue.append((next(self._numbers), item))
        while queue and (len(queue) > MAX_ITEMS or item.time - queue[0][1].time > MAX_WAIT[sense]):
            self._drop(sense, queue.popleft()[1])
            while queue and _needs_earlier(queue[0][1]):
                self._drop(sense, queue.popleft()[1])
        if not queue:
            self._awaits_key = True

    def _drop(self, sense: Sense, item: CaptureItem) -> None:
        shed = self._shed.get(sense, Shed(item.time, item.time, sense, 0))
        self._shed[sense] = replace(shed, end=max(shed.end, getattr(item, "end", item.time)), count=shed.count + 1)


def _needs_earlier(item: CaptureItem) -> bool:
    return isinstance(item, Undecoded) and not item.key
