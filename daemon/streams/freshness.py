"""What a live question waits for: the last seconds of its own streams, in the sense that it needs."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from framelore.daemon.streams.stream import LiveStream
from framelore.ingest.types.media import Sense
from framelore.memory.types.window import Window
from framelore.query.computed.backlog import notable
from framelore.query.types.context import Analysis, Waiting

WORDS_SECONDS = 4.0
"""For the words so far, which take a transcription. Also for a stream that is down to store its gap."""
SIGHT_SECONDS = 0.15
"""For the open sightings. Arrivals and departures are stored as they happen, so this only moves ends on."""
OPEN_SECONDS = 60.0
"""Nothing older than this is still held open."""
BRIEF_LAG_SECONDS, FRAMES_SECONDS = 5.0, 3.0
"""Frames that are at most the first behind are waited for, at most for the second. Every arrival brings such a lag.
More gives fewer answers of "not yet looked at" on a busy machine, and slower ones."""
POLL_SECONDS = 0.05


def waiting_in(live: Mapping[str, LiveStream]) -> list[Waiting]:
    return [one for stream in live.values() for one in stream.waiting()]


async def freshen(live: Mapping[str, LiveStream], window: Window, sense: Sense | None, tracked: bool) -> None:
    """None is both senses. What is `tracked` needs no key frames."""
    own = [live[name] for name in window.streams if name in live]
    own = [stream for stream in own if window.until >= (stream.now() or 0) - OPEN_SECONDS]
    if sense != "hearing":
        await _wait_out_brief_lag(own, window, "tracking" if tracked else "key_frames")
    brief: list[asyncio.Task[None]] = []
    longer: list[asyncio.Task[None]] = []
    for stream in own:
        if sense != "hearing":
            (brief if stream.state == "live" else longer).append(stream.catch_up("sight"))
        # Never the backlog: a look at its oldest words would only make it longer.
        if sense != "sight" and stream.lags().get("hearing", 0) < WORDS_SECONDS:
            longer.append(stream.catch_up("hearing"))
    waits = ((brief, SIGHT_SECONDS), (longer, WORDS_SECONDS))
    await asyncio.gather(*(asyncio.wait(tasks, timeout=seconds) for tasks, seconds in waits if tasks))


async def _wait_out_brief_lag(streams: list[LiveStream], window: Window, stage: Analysis) -> None:
    def behind() -> list[Waiting]:
        return [one for stream in streams for one in stream.waiting() if one.stage == stage]

    if all(one.end - one.start <= BRIEF_LAG_SECONDS for one in behind()):
        with suppress(TimeoutError):
            async with asyncio.timeout(FRAMES_SECONDS):
                while notable(behind(), window):  # noqa: ASYNC110
                    await asyncio.sleep(POLL_SECONDS)
