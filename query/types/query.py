"""A question or a watch as plain data: an operation, a predicate and a scope. Only the grammar makes one."""

from dataclasses import dataclass
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field

from framelore.models.skills import Token

Operation = Literal["exists", "count", "when", "duration", "list", "describe", "compare", "summarise", "open"]
About = Literal["tracks", "change", "words", "speech", "state", "coverage"]
"""The kind of predicate. A change is a thing left or taken, words are certain ones, and speech is any."""
EventKind = Literal["present", "arrive", "leave", "return", "move", "stop"]
Side = Literal["left", "right", "top", "bottom"]
GroupBy = Literal["stream", "hour", "day", "label", "zone", "colour", "individual"]
Sort = Literal["person", "name", "place", "date", "count", "measure", "colour", "reason", "manner", "thing", "truth"]
Breadth = Literal["fact", "passage", "summary"]


class Subject(BaseModel):
    noun: str = ""
    """Its kind, in the singular. Empty is anything that moves."""
    labels: list[str] = []
    """The detector's."""
    narrower: bool = False
    """The labels take in more than the noun does, as person does for child."""
    role: str = ""
    """A word such as "stranger", for which any person counts."""
    motion: bool = False
    """Movement itself is meant, whatever moved."""
    visits: bool = False
    """Visits are meant, not individuals."""
    attributes: list[str] = []
    """Its colours."""
    part: Literal["top", "bottom"] | None = None
    """Which of a person's clothes the colour is about."""
    traits: list[str] = []
    """What a look must confirm: "wearing a helmet"."""
    untold: str = ""
    """What else was asked, and can't be told: "was a fox". That there was none at all can still be."""
    name: str | None = None
    individuals: list[str] = []
    """The ids of the entities meant, so that a new name or a merge changes nothing."""
    sightings: list[str] = []
    """The ids of the very visits that the answer before was about."""
    ordinal: int | None = None
    """From 1; -1 is the last."""
    definite: bool = False
    """The question takes it that there is one: "the van"."""
    single: bool = False
    """And that there is no other: "he", "the customer"."""
    likely: str = ""
    """The narrower kind that tells which of several is meant: woman, for "she"."""
    zone: str | None = None
    line: str | None = None
    direction: str | None = None
    """One of the line's."""
    place: str | None = None
    """Where it is, if that is no zone or stream."""
    place_labels: list[str] = []
    came_from: Side | None = None
    went_to: Side | None = None


class Anchor(BaseModel):
    """An event that bounds the time asked about: "before the van came"."""

    relation: Literal["before", "after", "while"]
    subject: Subject
    event: EventKind = "present"


class StateAsk(BaseModel):
    zone: str
    taught: list[str]
    states: list[str]
    """Those that are asked about."""
    change: bool = False
    """It asks about becoming so, not about being so."""


@dataclass(frozen=True)
class Topic:
    """What is sought in talk."""

    question: str
    """Without its setting."""
    words: str
    setting: str = ""
    """The wider subject under which it came up."""
    opening: str = ""
    """The words before the topic, which may name a speaker."""
    breadth: Breadth = "fact"
    teller: str = ""
    """The name of whoever is to hold the view."""


@dataclass(frozen=True)
class Focus:
    """What is known of an open question: the sort of its answer, and what to look or listen for."""

    text: str
    sort: Sort
    terms: tuple[Token, ...]
    """The words that carry its content."""
    things: tuple[str, ...]
    """The noun phrases that it takes to exist, without their articles."""
    phrase: str
    """Those words and what joins them, as something that a picture may show: "tripod on the grass"."""
    sought: Topic
    noun: str = ""
    """What is asked for: "bird" in "which bird"."""
    dimension: str = ""
    """Of a measure, such as mass."""
    spoken: bool = False
    written: bool = False
    quoted: tuple[Token, ...] = ()
    seeable: bool = False
    """One still picture could settle it."""
    has_action: bool = False
    sequential: bool = False
    """It is about more than one moment."""
    future: bool = False
    negative: bool = False
    reports: bool = False
    """It asks whether a whole statement was made, not whether a topic came up."""
    topical: bool = False
    """It asks what is said about something."""
    end: Literal["first", "last"] | None = None
    beside: "tuple[Literal['after', 'before'], Focus] | None" = None
    """For "what does he say after the bell": the side, and the landmark."""
    rivals: "tuple[Focus, ...]" = ()
    """The things whose order is asked about. With `end` last, the later one is wanted."""
    as_speaker: str = ""
    """The question in the first person."""
    whether: str = ""
    """Of a question about a moment: the same, asked for a yes or a no."""

    @property
    def topic(self) -> str:
        return " ".join(term.text for term in self.terms)


Attribute = Literal["colour", "name", "identity", "direction", "depth", "closer", "farther", "place", "kind"]
"""`depth` asks which way, seen from the camera. The two after it ask whether it was that way."""


class Query(BaseModel):
    text: str = ""
    """The words with their slips mended. They are for models and searches: no code reads them."""
    language: str = "en"
    operation: Operation = "open"
    unread: list[str] = []
    """Of an open question: the words that the grammar does not know."""
    hint: str = ""
    """How to word it so that it can be read."""
    timed: bool = False
    """Of an open question: its words hold a time that is not in its scope."""
    focus: Focus | None = Field(None, exclude=True)
    alternatives: list[str] = []
    """What the question itself offers to pick from, as in "indoors or outdoors"."""
    options: list[Focus] = Field([], exclude=True)
    """The question's options, or else its alternatives."""

    about: About | None = None
    subjects: list[Subject] = []
    """Of an open question they only say where to look."""
    either: bool = False
    """The subjects are joined by "or"."""
    negated: bool = False
    event: EventKind = "present"
    longer_than: float | None = None
    shorter_than: float | None = None
    supposed_colours: list[str] = []
    """What "was the first car red" asks to have checked."""
    every: bool = False
    same: list[int] = []
    """Which two visits are compared, from 1; -1 is the last."""
    company: bool = False
    """It asks whether anyone else was there."""
    change: Literal["left", "taken", "there"] | None = None
    thing: Subject | None = None
    """What was left or taken."""
    phrases: list[str] = []
    """Words or topics to find in speech. Any one of them counts."""
    verbatim: bool = False
    state: StateAsk | None = None

    yes_no: bool = False
    unit: Literal["individuals", "sightings", "times", "at_once"] | None = None
    extreme: Literal["longest", "shortest", "most", "fewest", "average", "total"] | None = None
    at_least: int | None = None
    at_most: int | None = None
    attribute: Attribute | None = None
    group_by: GroupBy | None = None
    weekly: bool = False
    """Days are grouped by their names."""
    order: Literal["first", "last"] | None = None
    occurrence: int | None = None
    """Which mention, spell or change is meant, from 1; -1 is the last."""
    ago: bool = False
    ongoing: bool = False
    """It asks about what still goes on: "how long has he been there"."""
    unusual: bool = False
    events: bool = False
    """A summary of what happened, and not of what the picture shows."""
    unseen: bool = False
    """It leaves out the incidents that are marked as seen."""

    streams: list[str] = []
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    moment: bool = False
    """Those times surround one instant."""
    weekdays: list[int] = []
    """Monday is 0. Empty is every day."""
    now: bool = False
    ever: bool = False
    throughout: bool = False
    anchor: Anchor | None = None
    ignore: list[str] = []
    """Labels to leave out."""

    @property
    def subject(self) -> Subject:
        return self.subjects[0]

    @property
    def is_summary(self) -> bool:
        return self.operation == "summarise" or bool(self.focus and self.focus.sought.breadth == "summary")

    @property
    def sense(self) -> Literal["sight", "hearing"] | None:
        """None where either may hold the answer."""
        if self.about in ("words", "speech") or (self.about is None and self.focus and self.focus.spoken):
            return "hearing"
        return "sight" if self.about in ("tracks", "change", "state") else None
