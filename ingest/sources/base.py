"""The interface of every live source: `Source`, its `Connection`, and the `Outage` that ends one."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import av

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.container import Tracks
from framelore.ingest.sources.clock import SourceClock
from framelore.ingest.types.media import Cue
from framelore.ingest.types.starvation import RunClock, process_clock


class Outage(Exception):
    """Its text is for the user. It is never made from FFmpeg's own exception, which holds the URL."""


class ConfirmedOutage(Outage):
    """It happened while we were reading, so no lapse of ours can be its cause."""


@dataclass(frozen=True)
class Connection:
    tracks: Tracks
    arrivals: Iterator[av.Packet | Cue]
    """Each as it arrives. A cue's times count from the packet before it. Raises Outage."""
    turned: bool = False
    """The container stretches or rotates the picture."""
    run_clock: RunClock = field(default_factory=process_clock)
    """Of whatever takes its packets from the network."""


class Source(ABC):
    plays_once = False
    """It is not opened again when it ends."""
    is_file = False
    """It may hold one picture, or no sound, for long. That is no gap."""
    is_pulled = False
    """A new connection can be had at will, and may bring back a sense that has stopped."""
    is_camera = False
    """It sends each moment as it is filmed: its pace can be checked, and it holds no picture on purpose."""
    is_costly = False
    """A try takes seconds of CPU, or a site may count it against us. A long outage is asked about less often."""

    @abstractmethod
    def connect(self, stop: threading.Event) -> AbstractContextManager[Connection]:
        """It blocks, and is entered, read and left on one thread. Raises Outage."""

    def anchor(self, not_before: float) -> SourceClock:
        """What turns this source's timestamps into UTC, over all its connections."""
        return SourceClock(not_before, self.is_camera)


Finder = Callable[[str, StreamSettings], Source]
"""From a stream's name and settings. It blocks, and raises InputError where trying again can't help."""
