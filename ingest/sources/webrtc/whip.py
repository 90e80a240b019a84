"""A stream that is published to us. It waits for a publisher, and ends when that hangs up."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from framelore.ingest.sources.base import Connection, Outage, Source
from framelore.ingest.sources.webrtc.queue import PeerQueue
from framelore.ingest.sources.webrtc.tracks import POLL_SECONDS, nothing, receive

VANISHED = "the publisher stopped sending, and did not hang up. Check it and the network, and publish again."


class Publication(Source):
    def __init__(self, current: Callable[[], PeerQueue | None]) -> None:
        """`current` gives the inbox of the stream's latest publisher."""
        self._current = current
        self._done = current()
        """The last publisher that is finished with. One who left before this source was made is not news."""
        if self._done and not self._done.closed:
            self._done = None

    @contextmanager
    def connect(self, stop: threading.Event) -> Iterator[Connection]:
        inbox = self._next(stop)
        try:
            with receive(inbox, stop, VANISHED) if inbox else nothing() as connection:
                yield connection
        finally:
            if inbox and inbox.closed:
                self._finish(inbox)

    def _next(self, stop: threading.Event) -> PeerQueue | None:
        """A publisher that has a frame for us. One that stalled may come back, until another takes its place."""
        while not stop.is_set():
            inbox = self._current()
            if inbox is None or inbox is self._done:
                stop.wait(POLL_SECONDS)
                continue
            inbox.unwanted = stop
            if inbox.codecs(POLL_SECONDS, of_all=False):
                return inbox
            if inbox.closed:
                self._finish(inbox)
                if inbox.fault and inbox.heard is None:
                    raise Outage(inbox.fault)
                if self.plays_once:
                    break
        return None

    def _finish(self, inbox: PeerQueue) -> None:
        self._done = inbox
        self.plays_once = inbox.fault is None and self._current() is inbox
