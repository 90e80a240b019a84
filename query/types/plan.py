"""A question as plain data. A served model is shown the fields' docstrings, and fills them in."""

from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict
from pydantic.json_schema import SkipJsonSchema

Want = Literal[
    "presence", "count", "time", "duration", "attribute", "order", "list",
    "grouping", "comparison", "quotation", "cause", "summary", "open",
]  # fmt: skip
EventKind = Literal["present", "arrive", "leave", "return", "move", "stop"]
Side = Literal["left", "right", "top", "bottom"]
GroupBy = Literal["stream", "hour", "day", "label", "zone", "colour", "individual"]


class _Described(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Subject(_Described):
    phrase: str
    """As it was worded, without the article: "red car", "desert"."""
    noun: str = ""
    """Its kind, in the singular: "car"."""
    labels: list[str] = []
    """The detector's labels that it means. Empty where it is outside the detector's classes."""
    narrower: bool = False
    """The labels take in more than the noun does, as person does for child."""
    attributes: list[str] = []
    """Its colours."""
    part: Literal["top", "bottom"] | None = None
    """Which of a person's clothes the colour is about."""
    traits: list[str] = []
    """What else tells it from others: "with a beard"."""
    action: str = ""
    """What it must be seen doing or having: "wearing a helmet". Leave it empty; `unchecked` holds such words."""
    action_denied: bool = False
    name: str | None = None
    ordinal: int | None = None
    """From 1; -1 is the last."""
    definite: bool = False
    """The question takes it that there is one: "the van"."""
    zone: str | None = None
    place: str | None = None
    """Where it is, if that is no zone or stream: "table"."""
    place_labels: list[str] = []
    came_from: Side | None = None
    went_to: Side | None = None


class Anchor(_Described):
    """An event that bounds the time asked about: "before the van came"."""

    relation: Literal["before", "after", "while"]
    subject: Subject
    event: EventKind = "present"


class StateAsk(_Described):
    """What is asked about a zone whose states were taught."""

    zone: str
    taught: list[str]
    states: list[str]
    """Those that are asked about."""
    change: bool = False
    """It asks about becoming so, not about being so."""
    current: bool = False
    """It asks about the state that holds now."""
    ago: bool = False
    """It asks how long ago."""
    moment: bool = False
    """The plan's times surround one instant."""


class Plan(_Described):
    text: str
    """The question with its slips mended, a follow-up's missing words filled in, and its time phrase taken out."""
    want: Want
    subject: Subject | None = None
    others: list[Subject] = []
    """Further subjects, as in "a cat or a dog"."""
    either: bool = False
    """The subjects are joined by "or"."""
    alternatives: list[str] = []
    """What the question itself offers to pick from, as in "indoors or outdoors"."""
    sense: Literal["sight", "hearing"] | None = None
    """None where either may hold the answer."""
    yes_no: bool = False
    negated: bool = False
    """It asks about an absence: "is the room empty", "which does not happen"."""
    ever: bool = False
    throughout: bool = False
    now: bool = False
    language: str = "en"
    event: EventKind = "present"
    unit: Literal["individuals", "sightings", "at_once"] | None = None
    """What is counted, where the question says."""
    extreme: Literal["longest", "shortest", "most", "fewest", "average", "total"] | None = None
    at_least: int | None = None
    at_most: int | None = None
    longer_than: float | None = None
    """Seconds."""
    shorter_than: float | None = None
    attribute: Literal["colour", "name", "identity", "direction", "place", "kind"] | None = None
    supposed_colours: list[str] = []
    """What "was the first car red" asks to have checked."""
    same: list[int] = []
    """For "was the last visitor the first one again": which visits are compared, from 1; -1 is the last."""
    group_by: GroupBy | None = None
    mentions: list[str] = []
    """Words or topics to find in speech. Any one of them counts."""
    verbatim: bool = False
    """The very words are meant, not the topic."""
    occurrence: int | None = None
    """Which mention is meant, from 1; -1 is the last."""
    about: Literal["coverage", "speech"] | None = None
    """It asks whether we were recording, or whether anything at all was said."""
    unchecked: list[str] = []
    """Words of the question that no field holds, such as an action ("wave"). Tracks can't settle these."""
    ignore: list[str] = []
    """Labels to leave out."""
    streams: list[str] = []
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    weekdays: list[int] = []
    """Monday is 0. Empty is every day."""
    anchor: Anchor | None = None
    state: SkipJsonSchema[StateAsk | None] = None

    @property
    def subjects(self) -> list[Subject]:
        return [self.subject, *self.others] if self.subject else []
