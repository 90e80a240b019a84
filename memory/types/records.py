"""What memory derives from observations, and the record of an alert."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from framelore.ingest.types.observations import Record


@dataclass(frozen=True, kw_only=True)
class Derived(Record):
    """Unless a kind says otherwise, `vector` is the sentence vector of `text`."""

    known_at: float
    """The end of its latest input. It is hidden before that."""
    sources: tuple[str, ...] = ()
    """The ids of the records that it was made from."""
    made_by: Literal["embedded", "served", "stand-in", "user"] = "embedded"
    """A stand-in is the embedded step, where a served one was wanted."""

    def as_of(self, at: float) -> Self | None:
        return None if self.known_at > at else super().as_of(at)


@dataclass(frozen=True, kw_only=True)
class Scene(Derived):
    """`vector` is the mean of its key frames' image-text vectors."""

    key_frames: tuple[str, ...]
    closed: bool = True


@dataclass(frozen=True, kw_only=True)
class Caption(Derived):
    """Describes the frame at `start`, and holds until `end`, since nothing changed."""

    reason: Literal["periodic", "scene"]
    picture: str | None = None
    entities: tuple[str, ...] = ()
    """The ids of the entities in view."""


EntityType = Literal["person", "place", "object", "group"]


@dataclass(frozen=True, kw_only=True)
class Entity(Derived):
    """A node of the graph. `vector` is in the image-text space."""

    name: str
    """Stable, such as person_a; or the words used, for something that was only mentioned."""
    type: EntityType
    label: str
    tracked: bool
    taught_name: str | None = None
    pictures: tuple[str, ...] = ()
    merged_into: str | None = None
    resembles: tuple[str, ...] = ()
    """Entities on other cameras or days that may be the same. Only a suggestion."""
    guessed: bool = False
    """Only a look for a question has met it."""
    named_by: str | None = None
    """The entity whose merge brought the taught name."""


@dataclass(frozen=True, kw_only=True)
class Assignment(Derived):
    """Which entity a sighting belongs to."""

    sighting: str
    entity: str | None
    """None where a user marked the sighting as wrong."""
    former: str | None = None
    former_name: str | None = None
    """Of a user's assignment: the id and the stable name of the entity that it took the sighting from."""


@dataclass(frozen=True, kw_only=True)
class Edge(Derived):
    """`subject` and `object` are entity ids. `text` says it in words. It has no vector."""

    family: Literal["spatial", "interaction", "action"]
    subject: str
    relation: str
    """Such as "take", "play with" or "on". A denial or a forecast keeps its word: "not take", "will take"."""
    object: str | None
    origin: Literal["speech", "caption", "track", "question"]


@dataclass(frozen=True, kw_only=True)
class State(Derived):
    """One step in an entity's history. `text` says it in words. It has no vector."""

    entity: str
    state: str
    origin: Literal["speech", "caption", "track", "question"]


@dataclass(frozen=True)
class Link:
    kind: Literal["follows", "shares", "caused_by"]
    episode: str
    why: str = ""
    known_at: float = 0.0
    """Set where the link was found in hindsight."""


@dataclass(frozen=True, kw_only=True)
class Episode(Derived):
    """`text` is the schematic layer: the situation, without fillers. `role` and `links` are the narrative layer."""

    title: str
    entities: tuple[str, ...] = ()
    utterances: tuple[str, ...] = ()
    key_frames: tuple[str, ...] = ()
    role: str = ""
    links: tuple[Link, ...] = ()
    closed: bool = True
    arrivals: dict[str, int] = field(default_factory=dict)
    """Sightings that began in it, by label."""
    narrated_at: float = 0.0
    """When it was last given its role. Hindsight is hidden before that, while the episode itself is not."""

    def as_of(self, at: float) -> Self | None:
        if self.known_at > at:
            return None
        if self.narrated_at <= at:
            return self
        return replace(self, role="", links=tuple(link for link in self.links if link.known_at <= at))


@dataclass(frozen=True, kw_only=True)
class Digest(Derived):
    """It spans the closed episodes that began in one hour or day. `vector` is the mean of theirs."""

    period: Literal["hour", "day"]
    counts: dict[str, int] = field(default_factory=dict)
    """Arrivals by label, and under "episodes" their number, and under "chapters" that of those with talk."""
    episodes: tuple[str, ...] = ()
    """The most notable first."""
    surprise: tuple[float, ...] = ()
    """How notable each of those is, from 0 to 2."""
    closed: bool = True


@dataclass(frozen=True, kw_only=True)
class Reflection(Derived):
    """What answering a question saw in an episode. It guides later searches, and is never evidence."""

    episode: str | None
    question: str
    confidence: float


@dataclass(frozen=True, kw_only=True)
class Account(Derived):
    """What a served model saw an incident's visitors do. Its sources are theirs. It has no vector."""


@dataclass(frozen=True, kw_only=True)
class Mark(Derived):
    """A user has seen the incident that these sources made."""


@dataclass(frozen=True, kw_only=True)
class Firing(Record):
    """One occurrence of a watch. A scheduled answer about several streams has an empty `stream`."""

    watch: str
    alert: str
    """Its start, as JSON."""
    ended: bool = False
    since: float | None = None
    """For a scheduled answer, the earliest time that it may cover."""
