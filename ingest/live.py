"""A live stream, as the event loop sees it: threads receive and record it, and hand over what they got."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.connection import Finder, Source
from framelore.ingest.footage import Footage
from framelore.ingest.handover import Handover, Undecoded
from framelore.ingest.media import Connected, Faded, Lost, Media, Shed
from framelore.ingest.pair import Pair
from framelore.ingest.receiver import Receiver
from framelore.ingest.sources import find_source

PARTING_SECONDS = 1.0
"""How long a source may take to close before it is left to do so by itself. More holds up a pause."""


async def play_live(
    stream: str,
    settings: StreamSettings,
    footage: Footage,
    not_before: float = 0,
    clock: Callable[[], float] = time.time,
    find: Finder = find_source,
    on_record_url_lost: Callable[[], None] = lambda: None,
) -> AsyncGenerator[Media | Connected | Faded | Lost | Shed]:
    """Never ends, unless the source is a file. Raises InputError for a URL or a file that can never play.

    Times are at or after `not_before`, and within a sense they only rise. Closing the generator waits for the
    last segment, and not for a source that is silent. `on_record_url_lost` is called once an outage, on a thread.
    """
    source, better = await asyncio.to_thread(_find_sources, stream, settings, find)
    loop = asyncio.get_running_loop()
    news = asyncio.Event()
    open_ = True
    # A thread that was left behind may outlive the loop.
    handover = Handover(lambda: open_ and loop.call_soon_threadsafe(news.set))
    not_before = max(not_before, footage.shelf(stream).end)
    receiver = partial(Receiver, stream, settings)
    if better:
        pair = Pair(stream, handover.put, clock, on_record_url_lost)
        receivers = [
            receiver(source, footage, source.anchor(not_before), pair.put_low, clock, pair.low_recorder),
            receiver(better, footage, better.anchor(not_before), pair.put_high, clock, pair.high_recorder),
        ]
    else:
        receivers = [receiver(source, footage, source.anchor(not_before), handover.put, clock)]
    threads = ThreadPoolExecutor(1 + len(receivers), f"live-{stream}")
    receiving = [loop.run_in_executor(threads, one.run) for one in receivers]
    receiving[0].add_done_callback(lambda _: news.set())
    try:
        while (item := handover.take()) is not None or not receiving[0].done():
            if item is None:
                await news.wait()
                news.clear()
            elif isinstance(item, Undecoded):
                for decoded in await loop.run_in_executor(threads, item.decode):
                    yield decoded
            else:
                yield item
        receiving[0].result()
    finally:
        open_ = False
        for one in receivers:
            one.stop.set()
        threads.shutdown(wait=False)
        # Nothing can interrupt a wait inside FFmpeg.
        if (await asyncio.wait(receiving, timeout=PARTING_SECONDS))[1]:
            for one in receivers:
                await asyncio.to_thread(one.end_recording)


def _find_sources(stream: str, settings: StreamSettings, find: Finder) -> tuple[Source, Source | None]:
    source = find(stream, settings)
    if settings.record_url is None:
        return source, None
    try:
        better = find(stream, settings.model_copy(update={"url": settings.record_url}))
    except InputError as error:
        raise InputError(f"streams.{stream}.record_url: {str(error).removeprefix(f'streams.{stream}.url: ')}") from None
    if not (source.is_pulled and better.is_pulled):
        raise InputError(f"streams.{stream}.record_url: it and url must both be addresses of a camera.")
    return source, better
