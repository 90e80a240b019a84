"""The tools that list records of one kind: `activity`, `transcript`, `mentions`, `states`, `alerts` and `coverage`."""

from collections import Counter
from dataclasses import replace
from itertools import groupby
from typing import Annotated

from pydantic import Field

from framelore.config.errors import InputError
from framelore.config.names import ByName, name_key
from framelore.ingest.types.observations import ActivityKind, ScreenText
from framelore.memory.search.search import search_exact
from framelore.memory.states.history import ZoneState
from framelore.memory.types.records import Firing
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import by_sighting
from framelore.memory.views.coverage import without_background
from framelore.memory.views.excerpt import name_of
from framelore.memory.views.transcript import transcript as read_transcript
from framelore.query.tools.activity import read_untracked
from framelore.query.tools.calls import Instant, Item, Paged, ToolResult
from framelore.query.tools.mentions import cite, spoken_mentions
from framelore.query.tools.passages import join_utterances
from framelore.query.tools.tracks import CROPS, path_of
from framelore.query.tools.views import FrameView, image_of
from framelore.query.tools.visits import cite_activity, in_window, in_zone, to_visit
from framelore.query.types.context import Scope, total_seconds
from framelore.query.types.messages import ShortText, Text


class Activities(Paged):
    """On a fixed camera: motion that the detector has no name for, and things left or taken."""

    change: ActivityKind | None = None
    zone: ShortText | None = None


async def activity(scope: Scope, asked: Activities) -> ToolResult:
    store, window = scope.store, scope.window
    zones = {zone for stream in window.streams for zone in scope.settings.stream(stream).zones}
    if asked.zone and asked.zone not in ByName.fromkeys(zones):
        raise InputError(f"zone: {asked.zone[:80]!r} is not one of: {', '.join(sorted(zones)) or 'none'}.")
    visits = [to_visit(one) for one in await read_untracked(store, window) if asked.change in (None, one.activity.kind)]
    visits = in_window(scope, in_zone(scope, visits, asked.zone) if asked.zone else visits)
    items = []
    for index, visit in enumerate(asked.page(visits)):
        one = visit.activity
        assert one
        there = await by_sighting(store, one.sightings, Window(window.streams, at=window.at)) if one.sightings else []
        path = path_of(visit.sighting)
        facts = {"change": one.kind, "by": [name_of(who) for who in there], "path": path[:1] + path[1:][-1:]}
        box = one.path[0].box if one.path else None
        view = FrameView(one.stream, one.start, one.end, "crop", one.picture or None, box=box)
        image = await image_of(scope, view) if index < CROPS else None
        items.append(Item(one.id, cite_activity(one, visit.start, visit.end), facts, image))
    blind = total_seconds(await without_background(store, window))
    summary = {"seconds_with_no_fixed_camera": round(blind, 1)} if blind >= 1 else {}
    return ToolResult(items, len(visits), summary, CROPS)


class Transcript(Paged):
    """What was said, by sentence and speaker, and text on screen."""


async def transcript(scope: Scope, asked: Transcript) -> ToolResult:
    window = scope.window
    items = [Item.of(text, "screen_text") for text in await scope.store.read(ScreenText, window)]
    for stream in window.streams:
        spoken = await read_transcript(scope.store, replace(window, streams=(stream,)))
        for speaker, turn in groupby(spoken, lambda one: one.speaker):
            for passage in join_utterances(turn, window.since, window.until):
                for one in map(passage.part, passage.sentences):
                    key = f"speech.{stream}.{round(one.start * 1000)}"
                    items.append(Item(key, one.cite(), _given(speaker=speaker)))
    return ToolResult(asked.page(sorted(items, key=lambda item: item.citation.start)), len(items))


class Mentions(Paged):
    """Every time that any of the phrases was said or written on screen, counted. `sounds_like` may be misheard."""

    phrases: Annotated[list[Text], Field(min_length=1, max_length=32)]


async def mentions(scope: Scope, asked: Mentions) -> ToolResult:
    said = await spoken_mentions(scope, asked.phrases, verbatim=False)
    expression = " OR ".join(f'"{phrase.replace(chr(34), " ")}"' for phrase in asked.phrases)
    written = await search_exact(scope.store, expression, scope.window)
    found = [(one, "speech") for one in said]
    found += [(one, "screen_text") for one in written if isinstance(one.record, ScreenText)]
    items = [
        Item(
            f"mention.{kind}.{one.record.stream}.{round(one.start * 1000)}",
            cite(one, kind),
            _given(sounds_like=one.sounds_like, speaker=getattr(one.record, "speaker", "")),
        )
        for one, kind in sorted(found, key=lambda pair: pair[0].start)
    ]
    sure = Counter(one.record.stream for one, _ in found if not one.sounds_like)
    alike = {"only_sound_alike": len(found) - sure.total()} if len(found) > sure.total() else {}
    return ToolResult(asked.page(items), len(items), {"by_stream": dict(sure), **alike})


def _given(**facts: str) -> dict[str, str]:
    return {key: value for key, value in facts.items() if value}


class States(Paged):
    """The states that the owner taught for zones, such as a gate's open and closed."""

    zone: ShortText | None = None


async def states(scope: Scope, asked: States) -> ToolResult:
    window = scope.window
    held = [one for one in await scope.store.read(ZoneState, window) if _is_zone(one, asked.zone)]
    totals: dict[str, dict[str, float]] = {}
    for one in held:
        total = totals.setdefault(f"{one.stream} {one.zone} {one.state}", {"times": 0, "seconds": 0})
        seconds = min(one.end, window.until) - max(one.start, window.since)
        total |= {"times": total["times"] + 1, "seconds": round(total["seconds"] + seconds, 1)}
    items = [Item.of(one, "state", zone=one.zone, state=one.state) for one in asked.page(held)]
    return ToolResult(items, len(held), {"totals": totals})


class Alerts(Paged):
    """Which of the owner's watches fired, and why."""

    watch: ShortText | None = None


async def alerts(scope: Scope, asked: Alerts) -> ToolResult:
    fired = [one for one in await scope.store.read(Firing, scope.window) if asked.watch in (None, one.watch)]
    items = [Item.of(one, "alert", watch=one.watch) for one in asked.page(fired)]
    return ToolResult(items, len(fired), {"by_watch": dict(Counter(one.watch for one in fired))})


class Watched(Paged):
    """When each stream was seen and heard."""


async def coverage(scope: Scope, asked: Watched) -> ToolResult:
    window, parts = scope.window, [*await scope.covered("sight"), *await scope.covered("hearing")]
    parts.sort(key=lambda part: part.start)
    items = [Item.of(replace(part, text=part.sense), "coverage") for part in asked.page(parts)]
    stored = {
        name: [Instant(name, extent.start), Instant(name, min(extent.end, window.at))]
        for name, extent in scope.extents.items()
        if name in window.streams and extent.start <= window.at
    }
    return ToolResult(items, len(parts), {"stored": stored})


def _is_zone(held: ZoneState, zone: str | None) -> bool:
    return zone is None or name_key(held.zone) == name_key(zone)
