"""What a request for footage covers: a time range, or the hits of a search, with their lead-in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from framelore.config.errors import InputError, describe_invalid
from framelore.daemon.core.links import clip_of
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.memory.types.window import Extent, Window
from framelore.models.skills import Image
from framelore.query.scope import asked_window
from framelore.query.tools.browse.listings import MAX_RANKED, Listings
from framelore.query.tools.evidence import LONGEST_CLIP_SECONDS
from framelore.query.types.context import Resources
from framelore.query.types.messages import MAX_QUESTION_CHARACTERS, Evidence, Moment

MAX_HITS = 1000
RANKED_HITS = 10
HIT_LEAD_SECONDS = 5.0
HIT_TAIL_SECONDS = 3.0
MAX_LEAD_SECONDS = 3600


class ArchiveRequest(BaseModel):
    stream: list[str] = Field([], description="Default: all")
    since: Moment | None = None
    until: Moment | None = None
    q: str | None = Field(None, min_length=1, max_length=MAX_QUESTION_CHARACTERS, description="Save this search's hits")
    exact: bool = False
    hits: int | None = Field(None, ge=1, le=MAX_HITS, description=f"Default: {RANKED_HITS}, or all if `exact`")
    lead: float | None = Field(
        None, ge=0, le=MAX_LEAD_SECONDS, description=f"Seconds before each. Default: {HIT_LEAD_SECONDS:g} for a hit"
    )


@dataclass(frozen=True)
class Selection:
    ranges: Mapping[str, IntervalSet]
    """By stream, with the lead-in."""
    lead: float
    extents: Mapping[str, Extent]
    hits: Sequence[Evidence] = ()
    search: str | None = None


def to_request(fields: dict[str, Any]) -> ArchiveRequest:
    try:
        return ArchiveRequest.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None


async def select(resources: Resources, request: ArchiveRequest, example: Image | None, now: float) -> Selection:
    settings, extents = resources.settings, dict(await resources.store.extents())
    # Video is recorded before anything is known of it, and also with every stage switched off.
    for name, segment_index in resources.footage.segment_indexes().items():
        if segments := segment_index.between(-inf, inf):
            start = min(segments[0].start, extents[name].start if name in extents else inf)
            extents[name] = Extent(start, max(segments[-1].end, extents[name].end if name in extents else 0), True)
    window = asked_window(settings, extents, now, request.stream, request.since, request.until, None)
    if request.exact and not request.q:
        raise InputError("exact: it needs words to find.")
    if request.q or example is not None:
        lead = HIT_LEAD_SECONDS if request.lead is None else request.lead
        hits = await _search(resources, request, example, window)
        spans = [(hit.stream, _span_of(hit, lead, extents[hit.stream])) for hit in hits]
        ranges = {name: IntervalSet(span for own, span in spans if own == name) for name in sorted(dict(spans))}
        return Selection(ranges, lead, extents, hits, request.q or "a picture")
    if request.since is None and request.until is None and not request.stream:
        raise InputError("Say what to save: a stream, a time range, or words to search for.")
    lead, ranges = request.lead or 0, {}
    for name in extents.keys() & window.streams:
        extent, (since, until) = extents[name], (window.since, window.until)
        if extent.live or extent.dated:
            # A window is moved to where there is something to find, which would hide that a part is missing.
            since, until = (
                min(max(now, extent.end), settings.timestamp(given)) if isinstance(given, datetime) else moved
                for given, moved in ((request.since, max(since, extent.start)), (request.until, until))
            )
        elif request.stream or len(extents) == 1:
            since, until = max(since, extent.start), min(until, extent.end)
        else:
            # Its clock times are made up, so it is of no time that was asked for.
            continue
        if since < until and (request.stream or (since < extent.end and extent.start < until)):
            ranges[name] = IntervalSet([(max(since - lead, min(since, extent.start)), until)])
    return Selection(dict(sorted(ranges.items())), lead, extents)


async def _search(
    resources: Resources, request: ArchiveRequest, example: Image | None, window: Window
) -> list[Evidence]:
    if not request.exact and (request.hits or 0) > MAX_RANKED:
        raise InputError(f"hits: a search that is not exact gives at most {MAX_RANKED}.")
    listings = Listings(resources, 0, request.hits or (MAX_HITS if request.exact else RANKED_HITS))
    if example is not None:
        found = await listings.search_by_picture(example, window)
    else:
        found = await listings.search(request.q or "", window, request.exact)
    if request.exact and found.next and not request.hits:
        raise InputError(f"There are over {MAX_HITS} hits, which is the most that is saved at once. Narrow the time.")
    return [Evidence.model_validate({key: row[key] for key in Evidence.model_fields}) for row in found.items]


def _span_of(hit: Evidence, lead: float, extent: Extent) -> TimeRange:
    """A word's clip is of its whole sentence."""
    time = hit.time.timestamp()
    start, end = clip_of(hit.clip)[1:] if hit.clip else (time, time + min(hit.duration, LONGEST_CLIP_SECONDS))
    return max(min(start, time - lead), min(time, extent.start)), min(end + HIT_TAIL_SECONDS, max(end, extent.end))
