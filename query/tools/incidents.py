"""Incidents as they are handed out: in words, judged by their camera's history, and with their best picture."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from framelore.ingest.types.geometry import area, edges_touched, grown
from framelore.ingest.types.observations import Activity, Crop, KeyFrame
from framelore.memory.incidents.accounts import accounts_of
from framelore.memory.incidents.incidents import Incident, with_paths
from framelore.memory.incidents.marks import seen_among
from framelore.memory.incidents.movements import Movement
from framelore.memory.incidents.unusual import Rarity, rarities
from framelore.memory.incidents.wording import describe, headline, zones_of
from framelore.memory.types.window import Window
from framelore.models.skills import Box
from framelore.query.tools.views import is_withheld
from framelore.query.types.context import Citation, Resources
from framelore.query.types.references import FrameRef

LEAD_SECONDS = 2.0
"""Of a clip, before its incident and after."""
CUT_OFF = 0.3
"""What a view is worth for each edge of the frame that cuts its subject off."""
BOX_MARGIN = 0.08
SUBJECTS = ("person", "animal", "vehicle", "motion")
"""Of an incident's visitors, the first of these is pictured."""


@dataclass(frozen=True)
class Judged:
    incident: Incident
    rarity: Rarity
    seen: bool


@dataclass(frozen=True)
class Told:
    id: str
    citation: Citation
    facts: dict[str, Any]


async def judge(resources: Resources, incidents: Sequence[Incident]) -> list[Judged]:
    """It needs no paths."""
    rarity = await rarities(resources.store, incidents, resources.settings.timezone)
    seen = await seen_among(resources.store, incidents)
    return await asyncio.to_thread(lambda: [Judged(one, rarity[one.id], one.id in seen) for one in incidents])


async def tell(resources: Resources, judged: Sequence[Judged], at: float) -> list[Told]:
    """For a page of them, since each takes reads of its own."""
    incidents = await with_paths(resources.store, [one.incident for one in judged], at)
    accounts, told = await accounts_of(resources.store, incidents, at), []
    for incident, about in zip(incidents, judged, strict=True):
        settings = resources.settings.stream(incident.stream)
        text = " ".join(filter(None, [describe(incident, settings), accounts.get(incident.id)]))
        facts = {
            "title": headline(incident),
            "kinds": incident.kinds,
            "names": [one.taught_name or one.name for own in incident.visitors if (one := own[0].entity)],
            "zones": zones_of(incident, settings),
            "closed": not incident.ongoing,
            "steady": incident.steady,
            "unusual": about.rarity.unusual,
            "reason": about.rarity.reason or None,
            "seen": about.seen,
            "made_by": "served" if incident.id in accounts else "embedded",
        }
        told.append(Told(incident.id, await cite_incident(resources, incident, text, at), facts))
    return told


async def cite_incident(resources: Resources, incident: Incident, text: str, at: float) -> Citation:
    picture, start, end = await best_picture(resources, incident), incident.start, incident.end
    clip = start - LEAD_SECONDS, min(end + LEAD_SECONDS, at)
    citation = Citation(incident.stream, start, end, "incident", text, picture.id if picture else None, clip=clip)
    if len(visitors := incident.visitors) != 1 or isinstance((one := visitors[0][0]).record, Activity):
        return citation
    individual = one.entity.id if one.entity else one.record.id
    return replace(citation, sighting=one.record.id, individual=individual, label=one.record.label)


async def best_picture(resources: Resources, incident: Incident) -> FrameRef | None:
    """A frame from the clip buffer, or else a key frame, or else a crop. None once all have expired."""
    stream, subject = incident.stream, _subject(incident)
    window = Window((stream,), min(one.start for one in subject), max(one.end for one in subject))
    ids = {"sighting": [one.record.id for one in subject]}
    crops = await resources.store.skim(Crop, window, ids, ("vector", "appearance"))
    crops = [crop for crop in crops if window.since <= crop.start <= window.until]
    # A crop was made where the detector saw it well. Between its looks a box may have drifted.
    for times in [crop.start for crop in crops], [point.time for one in subject for point in one.path]:
        if best := _best(subject, [time for time in times if resources.footage.shows(stream, time)]):
            return FrameRef.at(stream, best[0]).boxed(best[1])
    frames = {one.start: one for one in await resources.store.skim(KeyFrame, window, None, ("vector",))}
    if best := _best(subject, list(frames)):
        return FrameRef(frames[best[0]].picture).boxed(best[1])
    masks = resources.settings.stream(stream).masks
    pictures: list[tuple[str, Box | None]] = [(crop.picture, crop.box) for crop in crops]
    pictures += [(one.record.picture, one.box_at(one.start)) for one in subject if isinstance(one.record, Activity)]
    return next((FrameRef(key) for key, box in reversed(pictures) if key and not is_withheld(masks, box)), None)


def _subject(incident: Incident) -> list[Movement]:
    """Who left or took something, or that thing itself, or else the chief kind of visitor."""
    there = {key for one in incident.changes for key in one.sightings}
    if doers := [one for one in incident.movements if one.record.id in there]:
        return doers
    if not incident.movements:
        return [Movement(one, None, one.start, one.end) for one in incident.changes]
    kind = min((one.kind for one in incident.movements), key=SUBJECTS.index)
    return [one for one in incident.movements if one.kind == kind]


def _best(subject: list[Movement], times: list[float]) -> tuple[float, Box] | None:
    """When it is largest, and whole."""
    views = [
        (time, box) for one in subject for time in times if one.start <= time <= one.end and (box := one.box_at(time))
    ]
    if not views:
        return None
    time, box = max(views, key=lambda view: area(view[1]) * CUT_OFF ** edges_touched(view[1]))
    return time, grown(box, BOX_MARGIN)
