"""A live stream, as the event loop sees it: threads receive and record it, and hand over what they got."""

import asyncio
import math
import threading
import time
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.capture.dual_stream import DualStream
from framelore.ingest.capture.queue import CaptureQueue, Undecoded
from framelore.ingest.capture.receiver import Receiver
from framelore.ingest.sources.base import Finder, Source
from framelore.ingest.sources.registry import find_source
from framelore.ingest.types.media import Connected, Faded, Frame, Lost, Media, Shed

CLOSE_TIMEOUT_SECONDS = 1.0
"""How long a source may take to close before it is left to do so by itself. More holds up a pause."""


CaptureEvent = Media | Connected | Faded | Lost | Shed


async def play_live(
    stream: str,
    settings: StreamSettings,
    footage: Footage,
    not_before: float = 0,
    clock: Callable[[], float] = time.time,
    find: Finder = find_source,
    on_record_url_lost: Callable[[], None] = lambda: None,
) -> AsyncGenerator[CaptureEvent]:
    """Never ends, unless the source is a file. Raises InputError for a URL or a file that can never play.

    Times are at or after `not_before`, and within a sense they only rise. Closing the generator waits for the
    last segment, and not for a source that is silent. `on_record_url_lost` is called once an outage, on a thread.
    """
    source, main = await asyncio.to_thread(_find_sources, stream, settings, find)
    loop = asyncio.get_running_loop()
    reader = _Reader()
    capture_queue = reader.capture_queue
    not_before = max(not_before, footage.segment_index(stream).end)
    receiver = partial(Receiver, stream, settings)
    if main:
        dual = DualStream(stream, capture_queue.put, clock, on_record_url_lost)
        receivers = [
            receiver(source, footage, source.anchor(not_before), dual.put_low, clock, dual.low_recorder),
            receiver(main, footage, main.anchor(not_before), dual.put_high, clock, dual.high_recorder),
        ]
    else:
        receivers = [receiver(source, footage, source.anchor(not_before), capture_queue.put, clock)]
    threads = ThreadPoolExecutor(1 + len(receivers), f"live-{stream}")
    receiving = [loop.run_in_executor(threads, one.run) for one in receivers]
    receiving[0].add_done_callback(lambda _: reader.expect_no_more())
    try:
        while events := await loop.run_in_executor(threads, reader.read):
            for item in events:
                yield item
        receiving[0].result()
    finally:
        reader.close()
        for one in receivers:
            one.stop.set()
        threads.shutdown(wait=False)
        # Nothing can interrupt a wait inside FFmpeg.
        if (await asyncio.wait(receiving, timeout=CLOSE_TIMEOUT_SECONDS))[1]:
            for one in receivers:
                await asyncio.to_thread(one.end_recording)


class _Reader:
    """Decodes on a thread of its own, so that a packet which gives no frame never wakes the event loop."""

    def __init__(self) -> None:
        self._arrived = threading.Event()
        self.capture_queue = CaptureQueue(self._arrived.set)
        self._ended = self._closed = False
        self._shed_until = -math.inf

    def read(self) -> list[CaptureEvent]:
        """It blocks until there are events. Nothing means the end."""
        while not self._closed:
            self._arrived.clear()
            ended = self._ended or self._closed
            item = self.capture_queue.take()
            if item is None:
                if ended:
                    break
                self._arrived.wait()
            elif not isinstance(item, Undecoded):
                if isinstance(item, Shed) and item.sense == "sight":
                    self._shed_until = max(self._shed_until, item.end)
                return [item]
            # Frames that were held back from before a gap would end it, coming now.
            elif events := [one for one in item.decode() if not isinstance(one, Frame) or one.time > self._shed_until]:
                return list(events)
        return []

    def expect_no_more(self) -> None:
        self._ended = True
        self._arrived.set()

    def close(self) -> None:
        self._closed = True
        self._arrived.set()


def _find_sources(stream: str, settings: StreamSettings, find: Finder) -> tuple[Source, Source | None]:
    source = find(stream, settings)
    if settings.record_url is None:
        return source, None
    try:
        main = find(stream, settings.model_copy(update={"url": settings.record_url}))
    except InputError as error:
        raise InputError(f"streams.{stream}.record_url: {str(error).removeprefix(f'streams.{stream}.url: ')}") from None
    if not (source.is_pulled and main.is_pulled):
        raise InputError(f"streams.{stream}.record_url: it and url must both be addresses of a camera.")
    return source, main
