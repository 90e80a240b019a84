"""What an alert tells of its subject: the visit in words, and a picture with the subject boxed."""

import asyncio
import sqlite3

import structlog

from framelore.config.errors import FrameloreError
from framelore.daemon.core.events import Alert
from framelore.ingest.types.observations import Sighting
from framelore.memory.graph.track_facts import box_at
from framelore.memory.incidents.incidents import incident_of
from framelore.memory.incidents.wording import describe
from framelore.query.tools.evidence import to_evidence
from framelore.query.tools.incidents import best_picture
from framelore.query.types.context import Citation, Resources
from framelore.query.types.messages import Evidence
from framelore.query.types.references import FrameRef

log = structlog.get_logger()

PATIENCE_SECONDS = 3.0
"""On a machine so busy that it takes longer, the alert goes without."""


async def subject_of(start: Alert, subject: str | None, resources: Resources) -> Evidence | None:
    """As it is known now. Its time spans all that it tells of, by which `forget` finds the alert."""
    if subject is None:
        return None
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            citation = await _visit(start, subject, resources) or await _fixture(start, subject, resources)
            return to_evidence(citation, await resources.store.extents(), resources) if citation else None
    except Exception as error:
        unexpected = not isinstance(error, FrameloreError | OSError | sqlite3.Error)
        log.error("an alert has no description", watch=start.watch, cause=repr(error), exc_info=unexpected)
        return None


async def _visit(start: Alert, subject: str, resources: Resources) -> Citation | None:
    stream, time = start.stream or "", start.time.timestamp()
    incident = await incident_of(resources.store, stream, time, record=subject or None)
    # Motion that the detector has named since is stored no more.
    if not incident and subject.startswith("activity."):
        incident = await incident_of(resources.store, stream, time)
    if not incident:
        return None
    text = describe(incident, resources.settings.stream(stream))
    if not (subject in incident.sources or subject.startswith("activity.")):
        text = f"{start.text} {text}"
    picture = await best_picture(resources, incident)
    return Citation(stream, incident.start, incident.end, "subject", text, picture.id if picture else None)


async def _fixture(start: Alert, subject: str, resources: Resources) -> Citation | None:
    """A parked car or a bottle makes no visit, and can still be pointed at."""
    for sighting in await resources.store.get(Sighting, [subject] if subject else []):
        time = min(start.time.timestamp(), sighting.end)
        if sighting.path and resources.footage.shows(sighting.stream, time):
            picture = FrameRef.at(sighting.stream, time).boxed(box_at(sighting, time))
            return Citation(sighting.stream, time, time, "subject", start.text, picture.id)
    return None
