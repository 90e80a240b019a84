"""Incidents to go through: the newest day first, and in a day the unusual, and then the newest."""

import asyncio
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, tzinfo

from framelore.config.retention import DAY_SECONDS
from framelore.ingest.types.observations import Coverage
from framelore.memory.incidents.incidents import Incident, skim_incidents, with_paths
from framelore.memory.incidents.marks import seen_among
from framelore.memory.incidents.movements import Kind
from framelore.memory.incidents.wording import zones_of
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import COVERAGE_LAG
from framelore.query.tools.browse.listings import Listing, Row
from framelore.query.tools.evidence import to_evidence
from framelore.query.tools.incidents import Judged, judge, tell
from framelore.query.types.context import Resources

INCIDENT_ID = re.compile(r"incident\.([\w-]+)\.(-?\d{1,15})\.0", re.ASCII)
ROUNDING_SECONDS = 0.001


@dataclass(frozen=True)
class Filter:
    kinds: Collection[Kind] = ()
    """Any of these."""
    zone: str | None = None
    unusual: bool | None = None
    seen: bool | None = None


async def review(resources: Resources, window: Window, wanted: Filter, zone: tzinfo, page: slice) -> Listing[Row]:
    """Those that begin in the window. A day is read at a time, so a page costs no month."""
    found: list[tuple[date, Judged]] = []
    for day in await _days(resources.store, window, zone):
        first, last = (datetime.combine(day + timedelta(days=n), time(), zone).timestamp() for n in (0, 1))
        part = replace(window, since=max(first, window.since), until=min(last, window.until))
        begun = [one for one in await skim_incidents(resources.store, part) if part.since <= one.start < last]
        judged = await _passing(resources, begun, wanted, window.at)
        found += [(day, one) for one in sorted(judged, key=lambda one: (not one.rarity.unusual, -one.incident.start))]
        if len(found) > page.stop:
            break
    extents, told = await resources.store.extents(), await tell(resources, [one for _, one in found[page]], window.at)
    items = [
        {**to_evidence(one.citation, extents, resources).model_dump(mode="json"), "id": one.id, "day": day, **one.facts}
        for (day, _), one in zip(found[page], told, strict=True)
    ]
    return Listing(items, page.stop if len(found) > page.stop else None)


async def by_id(store: Store, ids: Collection[str]) -> list[Incident]:
    """Those that exist."""
    named = sorted((match[1], int(match[2]) / 1000) for key in ids if (match := INCIDENT_ID.fullmatch(key)))
    found = [one for window in _around(named) for one in await skim_incidents(store, window)]
    return list({one.id: one for one in found if one.id in ids}.values())


def _around(moments: Sequence[tuple[str, float]]) -> Iterator[Window]:
    """A window for each stream and day."""
    own: dict[tuple[str, float], list[float]] = {}
    for stream, moment in moments:
        own.setdefault((stream, moment // DAY_SECONDS), []).append(moment)
    for (stream, _), times in own.items():
        yield Window((stream,), times[0] - ROUNDING_SECONDS, times[-1] + ROUNDING_SECONDS)


async def _days(store: Store, window: Window, zone: tzinfo) -> list[date]:
    """Those on which anything was seen, the newest first. Recordings may lie years apart."""
    rows = await store.fields(Coverage, window, ["start", "end", "sense", "gap"])

    def days() -> Iterator[date]:
        for row in rows:
            if row["sense"] == "sight" and not row["gap"]:
                edges = max(row["start"], window.since), min(row["end"] + COVERAGE_LAG, window.until)
                first, last = (datetime.fromtimestamp(edge, zone).date() for edge in edges)
                yield from (first + timedelta(days=count) for count in range((last - first).days + 1))

    return await asyncio.to_thread(lambda: sorted(set(days()), reverse=True))


async def _passing(resources: Resources, incidents: list[Incident], wanted: Filter, at: float) -> list[Judged]:
    incidents = [one for one in incidents if not wanted.kinds or set(one.kinds) & set(wanted.kinds)]
    if wanted.seen is not None:
        # First, since judging a day reads the four weeks before it, and most days have been seen.
        seen = await seen_among(resources.store, incidents)
        incidents = [one for one in incidents if (one.id in seen) == wanted.seen]
    if wanted.zone:
        own = resources.settings.stream
        zoned = await with_paths(
            resources.store, [one for one in incidents if wanted.zone in own(one.stream).zones], at
        )
        incidents = await asyncio.to_thread(lambda: [i for i in zoned if wanted.zone in zones_of(i, own(i.stream))])
    return [one for one in await judge(resources, incidents) if wanted.unusual in (None, one.rarity.unusual)]
