"""What a live question waits for: the last seconds of its own streams, in the sense that it needs."""

import asyncio
from collections.abc import Mapping

from framelore.daemon.live import LiveStream
from framelore.ingest.media import Sense
from framelore.memory.window import Window

WORDS_SECONDS = 4.0
"""For the words so far, which take a transcription. Also for a stream that is down to store its gap."""
SIGHT_SECONDS = 0.15
"""For the open sightings. Arrivals and departures are stored as they happen, so this only moves ends on."""
OPEN_SECONDS = 60.0
"""Nothing older than this is still held open."""


async def freshen(live: Mapping[str, LiveStream], window: Window, sense: Sense | None) -> bool:
    """None is both senses. Returns whether anything was waited for."""
    brief: list[asyncio.Task[None]] = []
    longer: list[asyncio.Task[None]] = []
    for stream in (live[name] for name in window.streams if name in live):
        if window.until < (stream.now() or 0) - OPEN_SECONDS:
            continue
        if sense != "hearing":
            (brief if stream.state == "live" else longer).append(stream.catch_up("sight"))
        # Never the backlog: a look at its oldest words would only make it longer.
        if sense != "sight" and stream.lags().get("hearing", 0) < WORDS_SECONDS:
            longer.append(stream.catch_up("hearing"))
    waits = ((brief, SIGHT_SECONDS), (longer, WORDS_SECONDS))
    await asyncio.gather(*(asyncio.wait(tasks, timeout=seconds) for tasks, seconds in waits if tasks))
    return bool(brief or longer)
