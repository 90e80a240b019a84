"""What a method is given, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self
from zoneinfo import ZoneInfo

from framelore.config.settings import Settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage
from framelore.memory.store.store import Store
from framelore.memory.types.window import Extent, Window
from framelore.memory.views.coverage import covered
from framelore.models.chat import Served, Usage
from framelore.models.client import Models
from framelore.query.types.messages import Question, Step
from framelore.query.types.modes import ModeHistory
from framelore.query.types.query import Query
from framelore.query.types.references import FrameRef, Linker
from framelore.query.types.sentences import MAX_LISTED, format_time, sentence, tell_list

Analysis = Literal["tracking", "key_frames", "hearing"]
"""Key frames come after tracking, and screen text comes with them."""


class Timed(Protocol):
    """A record, a visit, a citation or a passage."""

    @property
    def stream(self) -> str: ...
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...


def total_seconds(things: Iterable[Timed]) -> float:
    return sum(thing.end - thing.start for thing in things)


@dataclass(frozen=True)
class Waiting:
    """An interval that has been received, and that one stage has not yet analysed."""

    stream: str
    stage: Analysis
    start: float
    end: float

    @property
    def sense(self) -> Sense:
        return "hearing" if self.stage == "hearing" else "sight"


@dataclass(frozen=True)
class Citation:
    """Becomes an item of evidence, with links to its frame and clip."""

    stream: str
    start: float
    end: float
    kind: str
    """sighting, activity, speech, frame, caption, screen_text, state or episode."""
    text: str
    picture: str | None = None
    """A stored picture's id. Without one, the frame at `start` is linked."""
    sighting: str | None = None
    individual: str | None = None
    label: str | None = None
    """Whom it shows, for a follow-up to go on from."""
    clip: tuple[float, float] | None = None
    """The start and end of its clip, where that shows more than it does."""


@dataclass(frozen=True)
class Result:
    text: str
    known: bool = True
    value: bool | int | float | None = None
    choice: int | None = None
    confidence: float = 0
    route: str = ""
    """Of an embedded answer. It decides whether that may stand as a fact, and gives its confidence."""
    citations: tuple[Citation, ...] = ()
    rows: Sequence[dict[str, Any]] | None = None
    expired: tuple[tuple[str, float, float], ...] = ()
    """Stream, start and end of video that was needed and is gone."""
    method: str = ""
    final: bool = False
    """No other route would tell more."""
    absent: bool = False
    """It says that something did not happen, and has no value that shows so."""
    gaps: tuple[Coverage, ...] = ()
    """Of the time that the question's words name, where the window is another."""
    waiting: tuple[Waiting, ...] = ()
    """What was needed and is not yet analysed."""


def yes_or_no(value: bool, fact: str, citations: tuple[Citation, ...]) -> Result:
    return Result(sentence(f"{'yes' if value else 'no'}, {fact}"), value=value, citations=citations)


@dataclass(frozen=True)
class Exchange:
    """A question of a conversation, and its answer."""

    question: str
    answer: str
    window: Window
    citations: tuple[Citation, ...]
    query: Query | None = None


LAPSED = Exchange("", "", Window(), ())
"""Stands for one that the asker has in mind, and that is no longer held."""


@dataclass(frozen=True)
class Resources:
    settings: Settings
    store: Store
    footage: Footage
    models: Models
    served: Served
    link_to: Linker
    modes: ModeHistory = field(default_factory=ModeHistory)


@dataclass
class Scope:
    """What a tool may read, and what is noted of its use. No tool reaches outside the window."""

    resources: Resources
    window: Window
    """With its streams named, and all three times finite."""
    extents: dict[str, Extent]
    waiting: Sequence[Waiting] = ()
    """Of all live streams, as it stood before any record was read."""
    bounded: bool = False
    """The window's start was asked for, so what a stream lacks of it was not watched."""
    on_step: Callable[[Step], None] = lambda step: None
    usage: Usage = field(default_factory=Usage)
    frames_seen: set[FrameRef] = field(default_factory=set)
    """The frames that a model was shown."""

    @property
    def settings(self) -> Settings:
        return self.resources.settings

    @property
    def store(self) -> Store:
        return self.resources.store

    @property
    def models(self) -> Models:
        return self.resources.models

    @property
    def zone(self) -> ZoneInfo:
        return self.settings.timezone

    def during(self, **changes: Any) -> Self:
        """The same, with these fields of its window changed."""
        return replace(self, window=replace(self.window, **changes))

    async def covered(self, sense: Sense) -> list[Coverage]:
        return await covered(self.store, self.window, sense)

    def report(self, method: str, text: str, frames: Sequence[FrameRef] = ()) -> None:
        """Report a step, and count the frames that it looked at."""
        self.frames_seen.update(frames)
        self.on_step(Step(method=method, text=text, frames=list(map(self.resources.link_to, dict.fromkeys(frames)))))

    def tell_time(self, stream: str, time: float) -> str:
        asked = {name: self.extents[name] for name in {stream, *self.window.streams} & self.extents.keys()}
        return format_time(asked, self.zone, self.window.at, stream, time)

    def tell_streams(self, streams: Iterable[str]) -> str:
        return tell_list([self.settings.title(name) for name in dict.fromkeys(streams)])

    def tell_moment(self, stream: str, time: float) -> str:
        """The time, and the stream too where several were asked about."""
        return self.tell_time(stream, time) + (
            f" on {self.settings.title(stream)}" if len(self.window.streams) > 1 else ""
        )

    def tell_moments(self, moments: Sequence[tuple[str, float]]) -> str:
        told: dict[str, None] = {}
        for stream, time in moments:
            told[self.tell_moment(stream, time)] = None
            if len(told) > MAX_LISTED:
                return f"between {self.tell_moment(*moments[0])} and {self.tell_moment(*moments[-1])}"
        return f"at {tell_list(list(told))}"

    def tell_stretch(self, stream: str, start: float, end: float) -> str:
        first, last = self.tell_time(stream, start), self.tell_moment(stream, end)
        if " " in first and " " not in (today := self.tell_time(stream, end)):
            last = last.replace(today, f"{today} today", 1)
        return f"at {last}" if first == self.tell_time(stream, end) else f"from {first} to {last}"

    def tell_start(self, thing: Timed) -> str:
        return self.tell_moment(thing.stream, thing.start)

    def tell_starts(self, things: Iterable[Timed]) -> str:
        return self.tell_moments([(thing.stream, thing.start) for thing in things])

    def tell_span(self, thing: Timed) -> str:
        return self.tell_stretch(thing.stream, thing.start, thing.end)


@dataclass(kw_only=True)
class Asking(Scope):
    """One question on its way to an answer."""

    question: Question
    best_so_far: Result | None = None
    """What is answered if the deadline passes first."""


@dataclass(kw_only=True)
class QueryContext(Asking):
    """A question that the grammar has read."""

    query: Query
    notes: dict[str, None] = field(default_factory=dict)
    """Sentences on how the question was taken, which an answer must carry."""
    reserved_words: int = 0
    """What the answerer will add at the answer's end."""
