"""Observations, the records that perception hands to memory: utterances, sightings, key frames and coverage."""

import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self
from urllib.parse import unquote_to_bytes

from framelore.ingest.types.media import Sense
from framelore.models.skills import Box, TextLine, Vector, Word


def record_id(kind: type["Record"], stream: str, start: float, discriminator: object = 0) -> str:
    """Never made from content, so that a record keeps its id as it grows. Safe in a URL's path."""
    return f"{kind.__name__.lower()}.{stream}.{round(start * 1000)}.{discriminator}"


@dataclass(frozen=True, kw_only=True)
class Record:
    """Storing a record under an id that is already there makes a new revision of it."""

    id: str
    stream: str
    start: float
    end: float
    text: str = ""
    """What search reads."""
    vector: Vector | None = field(default=None, compare=False, repr=False)

    def as_of(self, at: float) -> Self | None:
        """The part of this record that was known at that time."""
        if self.start > at:
            return None
        return self if self.end <= at else replace(self, end=at)


@dataclass(frozen=True, kw_only=True)
class Retraction(Record):
    """A tombstone. It withdraws the record that has this id: a provisional one that proved wrong."""


@dataclass(frozen=True, kw_only=True)
class Utterance(Record):
    """`vector` is a sentence vector, which memory adds."""

    words: tuple[Word, ...]
    language: str
    source: Literal["speech", "subtitles"] = "speech"
    final: bool = True
    """False while the speaker goes on, and the words may yet change."""
    speaker: str = ""
    """Within its stream: a name from subtitles, or a voice's, such as speaker_a. Empty where that is not known."""

    def as_of(self, at: float) -> Self | None:
        words = tuple(word for word in self.words if word.end <= at)
        if len(words) == len(self.words):
            return super().as_of(at)
        if not words:
            return None
        text = "".join(word.text for word in words).strip()
        return replace(self, words=words, end=words[-1].end, text=text, vector=None, final=False)


@dataclass(frozen=True, kw_only=True)
class Turn(Record):
    """A stretch of one voice, whether or not its words were made out."""

    speaker: str
    """As an utterance's. Until memory has named it, a key that the turns of one voice in one passage share."""
    voice: Vector | None = field(default=None, compare=False, repr=False)
    """The voice print: personal data, which is kept nowhere else."""
    voiced: float = 0.0
    """The seconds of it that are no pause."""
    utterances: tuple[str, ...] = ()


class PathPoint(NamedTuple):
    time: float
    box: Box


@dataclass(frozen=True, kw_only=True)
class Sighting(Record):
    """One thing, from its arrival to its departure. `vector` is its appearance."""

    label: str
    score: float
    path: tuple[PathPoint, ...]
    """Thinned: the thing stays near a point until the next."""
    attributes: dict[str, str] = field(default_factory=dict)
    """`colour`, and for a person also `top` and `bottom`, each one colour word."""
    palette: Vector | None = field(default=None, compare=False, repr=False)
    """Its colours from top to bottom, for telling it from others."""
    stationary: bool = False
    """It never left its place, as furniture or a parked car."""
    scenery: bool = False
    """It is part of a fixed camera's background, and was never seen to come or stir: it has no arrival.

    What is labelled a person may then be a poster or a mannequin, or someone asleep: a doubt, and nobody to count.
    """
    on_screen: bool = False
    """Scenery that moves: it has only ever been within a screen that is in view."""
    stirred_at: float | None = None
    """When it stopped being scenery. It was there before, so it has no arrival."""
    present: bool = False
    """Still in view at `end`."""
    awaited: bool = False
    """Not in view, but perhaps only hidden: it may come back as this sighting."""
    carried_over: bool = False
    """It was open when watching stopped for a while, so this is not the first that is told of it."""
    monochrome: bool = False
    """No picture of it had colours. It has no `attributes`, and its crops tell nothing of its colour."""
    pattern: Vector | None = field(default=None, compare=False, repr=False)
    """Of a thing that rests or never moved: its detail in the last box of its path, by which it is known again."""
    rotate: int = 0
    """The stream's setting when its boxes were measured."""

    @property
    def in_doubt(self) -> bool:
        """A parked car is there. A person who has never stirred may be a poster, and what a screen shows is not."""
        return self.scenery and (self.label == "person" or self.on_screen)

    @property
    def onset(self) -> float:
        """From when there is anything to tell of it: its arrival, or its first stir."""
        return self.start if self.stirred_at is None else self.stirred_at

    @property
    def arrived(self) -> bool:
        return self.arrives_at(self.start)

    def arrives_at(self, time: float) -> bool:
        """Whether a stay from then, in the picture or at a place, is an arrival. Scenery was there all along."""
        return not self.scenery and (self.stirred_at is None or time > self.stirred_at)

    def as_of(self, at: float) -> Self | None:
        if self.start > at:
            return None
        if self.end <= at:
            return self
        path = tuple(point for point in self.path if point.time <= at)
        then = replace(self, end=at, present=True, awaited=False, path=path)
        return replace(then, scenery=True, stirred_at=None) if self.stirred_at and self.stirred_at > at else then


ActivityKind = Literal["moved", "left", "taken"]
BroadName = Literal["animal", "vehicle", "bag", "parcel"]


@dataclass(frozen=True, kw_only=True)
class Activity(Record):
    """A change against a fixed camera's background. `vector` is its picture's, from the image-text embedder.

    What `moved` is motion that no sighting accounts for. What was `left` or `taken` is a moment, at `start`, which is
    known only at `end`, once its place has been seen to stay so.
    """

    kind: ActivityKind
    path: tuple[PathPoint, ...]
    """One point for what was left or taken."""
    picture: str
    """A crop. For what was taken, from before. Empty once that has expired or been forgotten."""
    name: BroadName | None = None
    """Only where the embedder is sure."""
    sightings: tuple[str, ...] = ()
    """Of those who were at the place when it was left or taken."""
    ongoing: bool = False
    """It was still moving at `end`."""
    rotate: int = 0
    """As a sighting's."""

    def as_of(self, at: float) -> Self | None:
        if self.end <= at:
            return self
        if self.start > at or self.kind != "moved":
            return None
        then = replace(self, end=at, ongoing=True, path=tuple(point for point in self.path if point.time <= at))
        is_later = self.picture and int(self.picture.split(".")[2]) > round(at * 1000)
        return replace(then, picture="", vector=None) if is_later else then


@dataclass(frozen=True, kw_only=True)
class Picture(Record):
    jpeg: bytes = field(repr=False)
    part: Box | None = None
    """Of the frame, for a crop. A mask that is drawn later is placed by this and by `rotate`."""
    rotate: int | None = field(default=None, compare=False)
    """The stream's setting when it was stored."""


@dataclass(frozen=True, kw_only=True)
class Crop(Record):
    """A good view of a sighting. `vector` is from the image-text embedder."""

    sighting: str
    box: Box
    picture: str
    appearance: Vector | None = field(default=None, compare=False, repr=False)


KeyFrameReason = Literal["first", "cut", "arrival", "departure", "drift"]


@dataclass(frozen=True, kw_only=True)
class KeyFrame(Record):
    """It stands for the picture until the next one. `vector` is from the image-text embedder."""

    reason: KeyFrameReason
    picture: str


@dataclass(frozen=True, kw_only=True)
class ScreenText(Record):
    """`vector` is a sentence vector, which memory adds."""

    lines: tuple[TextLine, ...]


GapReason = Literal["offline", "paused", "shed", "failed", "other_track", "subtitles_only", "expired", "forgotten"]
Camera = Literal["fixed", "moving"]


@dataclass(frozen=True, kw_only=True)
class Coverage(Record):
    """An interval that one sense took in or, with a `gap`, is known to have missed. A gap outranks what it overlaps."""

    sense: Sense
    gap: GapReason | None = None
    live: bool = False
    camera: Camera | None = None
    """Of sight. Only a fixed one has a background, so any other time is a gap for activity. Edited film is `moving`.

    None where nothing was tracked, or no background was kept.
    """
    backfill: Literal["due", "stored", "done"] | None = None
    """A shed gap is `due` to be gone over. What was taken in late is `stored`, and `done` once it has its layers."""


@dataclass(frozen=True, kw_only=True)
class Recording(Record):
    """A file that was replayed into a stream. It is that interval's clip buffer for as long as it exists."""

    path: str
    """As `stored_path` gives it."""
    fingerprint: str
    frame_rate: float | None = None
    """What was assumed of a bare stream that states none."""
    sound_track: int | None = None
    """The one that was asked for."""
    rotate: int = 0
    """The stream's setting when it was replayed."""
    dated: bool = False
    """Its start is the true time of day, and no guess."""
    auto_named: bool = False
    """Nobody chose its stream, which is only called after its file."""
    complete: bool = False
    fault: str | None = None
    """What in the file kept its last replay from being complete. Another would meet it again."""
    stored_at: float = field(default_factory=time.time, compare=False)
    """When it was replayed. Its age counts from then."""

    @property
    def file(self) -> Path:
        is_url = self.path.startswith("file://")
        return Path(os.fsdecode(unquote_to_bytes(self.path.removeprefix("file://"))) if is_url else self.path)


def stored_path(path: Path) -> str:
    """The tables hold only UTF-8, so a path with other bytes is kept as a URL."""
    return path.as_uri() if any("\ud800" <= letter <= "\udfff" for letter in str(path)) else str(path)


def retraction(record: Record, key: str | None = None) -> Retraction:
    """Of the record, or of something of its own, such as its picture."""
    return Retraction(id=key or record.id, stream=record.stream, start=record.start, end=record.end)
