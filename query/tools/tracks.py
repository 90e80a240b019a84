"""The tool `tracks`: sightings that pass a filter, with their counts and a crop of each."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from framelore.config.errors import InputError
from framelore.config.names import ByName, name_key
from framelore.ingest.types.crossings import Crossing, crossings, unseen_crossings
from framelore.ingest.types.geometry import zone_stays
from framelore.ingest.types.observations import Sighting
from framelore.ingest.types.paths import is_thinned
from framelore.memory.identity.naming import crops_of
from framelore.memory.views.appearances import light_appearances
from framelore.memory.views.coverage import without_background
from framelore.query.tools.calls import Instant, Item, Paged, ToolResult
from framelore.query.tools.colours import colours_of, has_colour, likeliest
from framelore.query.tools.geometry import sides
from framelore.query.tools.views import evenly, image_of, to_view
from framelore.query.tools.visits import (
    Visit,
    busiest,
    cite,
    count_individuals,
    in_window,
    in_zone,
    seconds_in_view,
    to_visit,
    with_event,
)
from framelore.query.types.context import Scope
from framelore.query.types.messages import ShortText
from framelore.query.types.query import EventKind, GroupBy

CROPS = 12
PATH_POINTS = 8
MAX_GROUPS = 100

Colour = Literal[
    "black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "dark", "light"
]


class TrackFilter(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    labels: Annotated[list[ShortText], Field(max_length=200)] = []
    """The detector's, such as person. Without them, all that ever moved."""
    name: ShortText | None = None
    colour: Colour | None = None
    zone: ShortText | None = None
    line: ShortText | None = None
    direction: ShortText | None = None
    """One of the line's."""
    event: EventKind = "present"
    longer_than: float | None = Field(None, ge=0)
    shorter_than: float | None = Field(None, ge=0)


class Tracks(TrackFilter, Paged):
    """What the detector followed, with visits, individuals and the peak counted. It can miss, mislabel, split or join:
    check a count against its crops."""

    group_by: GroupBy | None = None
    paths: bool = False


async def tracks(scope: Scope, asked: Tracks) -> ToolResult:
    await _check(scope, asked)
    found = await find_tracks(scope, asked, paths=asked.group_by == "zone")
    counted = [visit for visit in found if not visit.sighting.in_doubt]
    summary = await asyncio.to_thread(_counts, scope, counted)
    if asked.group_by:
        groups = await group_visits(scope, counted, asked.group_by)
        summary["groups"] = {key: len(own) for key, own in list(groups.items())[:MAX_GROUPS]}
    if asked.line and (doubts := await perhaps_across(scope, asked.labels, asked.line, asked.direction)):
        summary["may_have_crossed_too"] = len(doubts)
    if any(part.camera == "moving" for part in await without_background(scope.store, scope.window)):
        summary["note"] = "The camera moves or the film is cut, so one individual may have many tracks."
    return ToolResult(await _items(scope, asked.page(found), asked.paths), len(found), summary, CROPS)


async def find_tracks(scope: Scope, wanted: TrackFilter, paths: bool = False) -> list[Visit]:
    """By start. Figures that never moved, and pictures on a screen, are among them: see `Sighting.in_doubt`."""
    # Paths take far longer to read than all the rest.
    paths = paths or bool(wanted.zone or wanted.line or wanted.event == "stop")
    seen = await light_appearances(scope.store, scope.window, wanted.labels or None, paths)
    visits = [to_visit(one.sighting, one.entity) for one in seen]
    if not wanted.labels:
        visits = [visit for visit in visits if not visit.is_fixture or visit.sighting.label == "person"]
    if wanted.name:
        visits = [visit for visit in visits if wanted.name.casefold() in map(str.casefold, visit.names)]
    if wanted.zone:
        visits = in_zone(scope, visits, wanted.zone)
    if wanted.line:
        visits = await asyncio.to_thread(across, scope, visits, wanted.line, wanted.direction)
    if wanted.colour:
        colours = await colours_of(scope, [visit.sighting for visit in visits], None)
        visits = [v for v, own in zip(visits, colours, strict=True) if not own or has_colour(own, [wanted.colour])]
    shortest, longest = wanted.longer_than or 0, wanted.shorter_than or float("inf")
    visits = [visit for visit in in_window(scope, visits) if shortest <= visit.seconds <= longest]
    return await with_event(scope, visits, wanted.event)


def across(scope: Scope, visits: Sequence[Visit], line: str, direction: str | None) -> list[Visit]:
    """One for each crossing."""
    return [
        replace(visit, start=one.time, end=one.time)
        for visit in visits
        if (drawn := scope.settings.stream(visit.stream).lines.get(line))
        for one in crossings(visit.sighting, {line: drawn}, {})
        if _is_asked(scope, one, direction)
    ]


async def perhaps_across(scope: Scope, labels: Sequence[str], line: str, direction: str | None) -> list[Visit]:
    """One for each crossing that `across` may lack: a track broke off at the line, or went to and fro for too long."""
    visits = {one.sighting.id: one for one in await find_tracks(scope, TrackFilter(labels=list(labels)), paths=True)}

    def find() -> list[Visit]:
        found = []
        for stream in scope.window.streams:
            if drawn := scope.settings.stream(stream).lines.get(line):
                own = [visit.sighting for visit in visits.values() if visit.stream == stream]
                found += unseen_crossings(own, {line: drawn})
                repeated = (crossings(one, {line: drawn}, {})[1:] for one in own if is_thinned(one.path))
                found += [one for later in repeated for one in later if _is_asked(scope, one, direction)][:1]
        asked = (one for one in found if _is_asked(scope, one, direction))
        return [replace(visits[one.sighting], start=one.time, end=one.time) for one in asked]

    return await asyncio.to_thread(find)


def _is_asked(scope: Scope, crossing: Crossing, direction: str | None) -> bool:
    is_that_way = name_key(direction or crossing.way.direction) == name_key(crossing.way.direction)
    return is_that_way and scope.window.since <= crossing.time <= scope.window.until


async def group_visits(scope: Scope, visits: Sequence[Visit], by: GroupBy, weekly: bool = False) -> dict[str, list]:
    settings = scope.settings
    colours = await colours_of(scope, [visit.sighting for visit in visits], None) if by == "colour" else []
    groups = ByName[list[Visit]]((stream, []) for stream in scope.window.streams if by == "stream")
    for index, visit in enumerate(visits):
        match by:
            case "label":
                keys = [visit.sighting.label]
            case "individual":
                keys = [visit.name]
            case "colour":
                keys = [likeliest(colours[index]) or "unknown"]
            case "zone":
                zones = settings.stream(visit.stream).zones
                keys = [groups.spelt(name) or name for name, zone in zones.items() if zone_stays(visit.sighting, zone)]
            case _:
                keys = [time_group(scope, by, visit.stream, visit.start, weekly)]
        for key in keys:
            groups.setdefault(key, []).append(visit)
    return dict(groups)


def time_group(scope: Scope, by: GroupBy, stream: str, time: float, weekly: bool = False) -> str:
    moment = datetime.fromtimestamp(time, scope.zone)
    if by == "hour":
        return f"{moment.hour:02}:00–{(moment.hour + 1) % 24:02}:00"
    if by == "day":
        return f"{moment:%A}" if weekly else f"{moment:%A} {moment.day} {moment:%B}"
    return stream


async def _check(scope: Scope, asked: Tracks) -> None:
    """A name that means nothing would give an empty list, which reads as "there was none"."""
    own = [scope.settings.stream(stream) for stream in scope.window.streams]
    lines = [one.lines[asked.line] for one in own if asked.line and asked.line in one.lines]
    for key, given, known in (
        ("zone", [asked.zone], {zone for one in own for zone in one.zones}),
        ("line", [asked.line], {line for one in own for line in one.lines}),
        ("direction", [asked.direction], {direction for line in lines for direction in line.directions}),
        ("labels", asked.labels, await scope.models.labels() if asked.labels else []),
    ):
        accepted = known if key == "labels" else ByName.fromkeys(known)
        if unknown := next((name for name in given if name and name not in accepted), None):
            raise InputError(f"{key}: {unknown[:80]!r} is not one of: {', '.join(sorted(known)) or 'none'}.")
    if not any("sightings" in one.stages for one in own):
        raise InputError("Nothing is tracked here: tracking is switched off.")
    for label in asked.labels:
        if all(one.labels is not None and label not in one.labels for one in own):
            raise InputError(f"labels: {label} is not tracked here.")


def _counts(scope: Scope, visits: Sequence[Visit]) -> dict[str, Any]:
    counts, window = {}, scope.window
    for label, count in Counter(visit.sighting.label for visit in visits).most_common():
        own = [visit for visit in visits if visit.sighting.label == label]
        most, (start, _), stream = busiest(own)
        counts[label] = {
            "visits": count,
            "individuals": count_individuals(own),
            "peak": most,
            "peak_at": Instant(stream, max(start, window.since)),
            "seconds_in_view": round(seconds_in_view(scope, own), 1),
        }
    return {"counts": counts}


async def _items(scope: Scope, visits: Sequence[Visit], paths: bool) -> list[Item]:
    store, at = scope.store, scope.window.at
    whole = {one.id: one.as_of(at) or one for one in await store.get(Sighting, [v.sighting.id for v in visits])}
    crops = await crops_of(store, [visit.sighting for visit in visits[:CROPS]], at, without=("appearance",))
    items = []
    for visit, citation in zip(visits, await cite(scope, visits, most=len(visits)), strict=True):
        sighting = whole.get(visit.sighting.id, visit.sighting)
        came, went = sides(sighting)
        facts = {
            "label": sighting.label,
            **sighting.attributes,
            "from": came,
            "to": went,
            "never_moved": sighting.scenery,
            "on_a_screen": sighting.on_screen,
            "first_moved": sighting.stirred_at and Instant(visit.stream, sighting.stirred_at),
            "still_there": visit.ongoing,
            "path": paths and path_of(sighting),
        }
        own = crops.get(sighting.id)
        image = await image_of(scope, to_view(own[-1])) if own else None
        key = sighting.id if visit.start == sighting.start else f"{sighting.id}.{round(visit.start * 1000)}"
        items.append(Item(key, citation, facts, image))
    return items


def path_of(sighting: Sighting) -> list[list[Any]]:
    points = [*evenly(sighting.path[:-1], PATH_POINTS - 1), *sighting.path[-1:]]
    return [[Instant(sighting.stream, time), *(round(edge, 2) for edge in box)] for time, box in points]
