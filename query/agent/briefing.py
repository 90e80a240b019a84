"""The agent's first turn: the question, the streams, and what cheap retrieval found. It settles most questions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from math import inf
from typing import Any

from framelore.config.errors import InputError
from framelore.memory.states.history import taught_states
from framelore.memory.types.window import Window
from framelore.models.client import ModelError
from framelore.query.agent.exhibits import Exhibits
from framelore.query.agent.verdicts import asked_of
from framelore.query.tools.calls import Instant, Item, ToolResult
from framelore.query.tools.catalogue import TOOLS
from framelore.query.tools.frames import PER_SHEET
from framelore.query.types.context import Asking, Exchange, Result, total_seconds

SHORT_SECONDS = 180.0
"""Up to this length, even frames show what happens. Beyond it they miss most, and varied ones are shown."""
LATELY_SECONDS = 86400.0
"""How far back the first turn reaches on a live stream, where no time is asked about."""
MAX_FRAMES = 24
FRAMES_PER_SECOND = 2
ITEMS = 12
MAX_QUERY_SHOWN = 100
WHOLE_TRANSCRIPT = 60
"""Sentences. Of a longer one, search picks."""


async def brief(asking: Asking, exhibits: Exhibits, earlier: Sequence[Exchange], focus: Window | None) -> None:
    """`focus` is the time that the question's words seem to name. The first turn of a long window shows only that."""
    window, now = asking.window, datetime.fromtimestamp(asking.window.at, asking.zone)
    days = [now - timedelta(days=back) for back in range(8)]
    own = [asking.extents[name] for name in window.streams if name in asking.extents]
    by_clock, live = any(one.live or one.dated for one in own), any(one.live for one in own)
    exhibits.add(
        {
            **asked_of(asking),
            "conversation_so_far": [_told(one) for one in earlier],
            "now": Instant(window.streams[0], window.at) if len(own) == 1 else now.isoformat(timespec="seconds"),
            "time_zone": by_clock and str(asking.zone),
            "dates": by_clock and [f"{day:%a %Y-%m-%d}" for day in days],
            "streams": [await _stream(asking, name) for name in window.streams],
        }
    )
    if window.until - window.since <= SHORT_SECONDS:
        focus = None
    if focus or (live and not asking.bounded):
        since = max(window.since, focus.since if focus else window.until - LATELY_SECONDS)
        if since < (until := min(window.until, focus.until if focus else window.until)):
            asking = replace(asking, window=replace(window, since=since, until=until), bounded=bool(focus))
            exhibits.add({"what_follows_covers": [Instant(window.streams[0], time) for time in (since, until)]})
    await _retrieve(asking, exhibits, live)


def add_computed(exhibits: Exhibits, result: Result) -> None:
    items = [Item(f"computed.{number}", citation) for number, citation in enumerate(result.citations[:4])]
    heading = {"computed_from_the_records": result.text, "value": None if result.value is None else str(result.value)}
    exhibits.add(heading, ToolResult(items))


async def _retrieve(asking: Asking, exhibits: Exhibits, live: bool) -> None:
    window, pictures, seen = asking.window, exhibits.limits.images, await asking.covered("sight")
    seconds = total_seconds(seen)
    page: dict[str, Any] = {"limit": ITEMS, "newest_first": live}

    async def call(tool: str, always: bool = False, **given: Any) -> ToolResult:
        result = ToolResult()
        # The model may do without any of these.
        with suppress(InputError, ModelError):
            result = await TOOLS[tool].call(asking, given)
            if result.items or always:
                # A small model copies a heading as its call, so it must be a whole one.
                shown = {k: v[:MAX_QUERY_SHOWN] if k == "query" else v for k, v in given.items() if k != "limit"}
                exhibits.add({"tool": tool, **shown}, result)
        return result

    if pictures and (live or asking.question.at is not None):
        await call("frames", count=1)
    if seen and pictures:
        count = min(MAX_FRAMES, PER_SHEET * max(1, pictures - 2), max(1, round(seconds * FRAMES_PER_SECOND)))
        pick = "even" if seconds <= SHORT_SECONDS else "varied"
        await call("frames", count=count, sheet=count > PER_SHEET, pick=pick)
    if seen:
        await call("tracks", always=True, **page)
        await call("activity", always=True, **page)
    words = await TOOLS["transcript"].call(asking, {"limit": WHOLE_TRANSCRIPT, "newest_first": live})
    if words.next is None:
        exhibits.add({"tool": "transcript"}, words)
    kinds = ["speech", "screen_text"] * (words.next is not None) + ["frame"] * (seconds > SHORT_SECONDS)
    if kinds:
        await call("search", query=asking.question.question, kinds=kinds, limit=ITEMS)
    if window.until - window.since > SHORT_SECONDS or not pictures:
        # Before a camera with no talk, the episodes say no more than the incidents, which also know the unusual.
        is_log = seen and not words.items and (await call("episodes", level="incident", **page)).items
        if not (is_log and all(part.camera == "fixed" for part in seen)):
            await call("episodes", **page)
    if live:
        await call("states", **page)


async def _stream(asking: Asking, name: str) -> dict[str, Any]:
    settings, extent, window = asking.settings.stream(name), asking.extents.get(name), asking.window
    first = max(extent.start, window.since) if extent else inf
    last = min(extent.end, window.until) if extent and not extent.live else window.until
    origin = extent and not (extent.live or extent.dated) and datetime.fromtimestamp(extent.start, asking.zone)
    return {
        "name": name,
        **({"call_it": settings.title} if settings.title else {}),
        "kind": "live" if not extent or extent.live else "recording",
        "covers": first <= last and [Instant(name, first), Instant(name, last)],
        "0:00_may_be": origin and f"{origin:%a %Y-%m-%dT%H:%M:%S}",
        "zones": list(settings.zones),
        "lines": {line: drawn.directions for line, drawn in settings.lines.items()},
        "taught_states": await taught_states(asking.store, name),
    }


def _told(exchange: Exchange) -> dict[str, Any]:
    cited = [[one.stream, Instant(one.stream, one.start), one.text[:80]] for one in exchange.citations[:3]]
    return {"question": exchange.question[:500], "answer": exchange.answer, "evidence": cited}
