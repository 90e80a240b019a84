"""The items of the memory's lists. Each has the fields of evidence, and those of its own kind."""

from datetime import date, datetime
from typing import Annotated

from pydantic import BaseModel, Field

from framelore.ingest.types.observations import ActivityKind
from framelore.memory.incidents.movements import Kind
from framelore.memory.types.records import EntityType, Link
from framelore.query.types.messages import Evidence


def _of(kinds: str) -> object:
    return Field(description=f"Only for: {kinds}")


class TimelineItem(Evidence):
    id: str
    title: Annotated[str | None, _of("episode, incident")] = None
    role: Annotated[str | None, _of("episode")] = None
    arrival: Annotated[datetime | None, _of("episode. When its first visitor came, unless talk came before")] = None
    closed: Annotated[bool | None, _of("episode, incident")] = None
    entities: Annotated[list[str] | None, _of("episode")] = None
    links: Annotated[list[Link] | None, _of("episode")] = None
    made_by: Annotated[str | None, _of("episode, incident, caption, digest")] = None
    reason: Annotated[str | None, _of("caption, incident")] = None
    period: Annotated[str | None, _of("digest")] = None
    counts: Annotated[dict[str, int] | None, _of("digest")] = None
    zone: Annotated[str | None, _of("state, crossing")] = None
    state: Annotated[str | None, _of("state")] = None
    language: Annotated[str | None, _of("speech")] = None
    source: Annotated[str | None, _of("speech")] = None
    speaker: Annotated[str | None, _of("speech")] = None
    sense: Annotated[str | None, _of("gap")] = None
    label: Annotated[str | None, _of("sighting, activity, crossing")] = None
    attributes: Annotated[dict[str, str] | None, _of("sighting")] = None
    scenery: Annotated[bool | None, _of("sighting")] = None
    change: Annotated[ActivityKind | None, _of("activity")] = None
    names: Annotated[list[str] | None, _of("activity, incident")] = None
    kinds: Annotated[list[Kind] | None, _of("incident")] = None
    zones: Annotated[list[str] | None, _of("incident")] = None
    steady: Annotated[bool | None, _of("incident")] = None
    unusual: Annotated[bool | None, _of("incident")] = None
    seen: Annotated[bool | None, _of("incident")] = None
    sighting: Annotated[str | None, _of("crossing")] = None
    line: Annotated[str | None, _of("crossing")] = None
    direction: Annotated[str | None, _of("crossing")] = None
    to: Annotated[str | None, _of("crossing")] = None


class IncidentItem(Evidence):
    id: str
    day: date
    title: str
    kinds: list[Kind]
    names: list[str]
    zones: list[str]
    closed: bool
    steady: bool = Field(description="False where the camera moved, or the film was cut")
    unusual: bool | None = Field(description="Null where its camera has too little history at that hour")
    reason: str | None
    seen: bool
    made_by: str


class TimedItem(BaseModel):
    time: datetime
    duration: float


class EntitySighting(TimedItem, extra="allow"):
    """Its attributes, such as `colour`, stand beside these."""

    id: str
    scenery: bool


class EntityEdge(TimedItem):
    text: str
    family: str
    origin: str


class EntityState(TimedItem):
    state: str


class EntityItem(Evidence):
    id: str
    name: str
    taught_name: str | None
    type: EntityType
    label: str
    resembles: list[str]
    sightings: list[EntitySighting]
    edges: list[EntityEdge]
    states: list[EntityState]


class SearchItem(Evidence):
    id: str
    score: float
    sounds_like: str | None = None
    """What was searched for, where the words that were heard only sound like it."""
