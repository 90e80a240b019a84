"""WHIP: a stream that is published to us over WebRTC. It waits for a publisher, and ends when that hangs up."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from framelore.ingest.sources.base import Connection, Outage, Source
from framelore.ingest.sources.webrtc.queue import PeerQueue
from framelore.ingest.sources.webrtc.tracks import POLL_SECONDS, nothing, receive

VANISHED = "the publisher stopped sending, and did not hang up. Check it and the network, and publish again."


class WhipSource(Source):
    def __init__(self, current: Callable[[], PeerQueue | None]) -> None:
        """`current` gives the queue of the stream's latest publisher."""
        self._current = current
        self._done = current()
        """The last publisher that is finished with. One who left before this source was made is not news."""
        if self._done and not self._done.closed:
            self._done = None

    @contextmanager
    def connect(self, stop: threading.Event) -> Iterator[Connection]:
        queue = self._next(stop)
        try:
            with receive(queue, stop, VANISHED) if queue else nothing() as connection:
                yield connection
        finally:
            if queue and queue.closed:
                self._finish(queue)

    def _next(self, stop: threading.Event) -> PeerQueue | None:
        """A publisher that has a frame for us. One that stalled may come back, until another takes its place."""
        while not stop.is_set():
            queue = self._current()
            if queue is None or queue is self._done:
                stop.wait(POLL_SECONDS)
                continue
            queue.unwanted = stop
            if queue.codecs(POLL_SECONDS, of_all=False):
                return queue
            if queue.closed:
                self._finish(queue)
                if queue.fault and queue.heard is None:
                    raise Outage(queue.fault)
                if self.plays_once:
                    break
        return None

    def _finish(self, queue: PeerQueue) -> None:
        self._done = queue
        self.plays_once = queue.fault is None and self._current() is queue
