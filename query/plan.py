"""A question as plain data."""

from typing import Literal

from pydantic import BaseModel

Want = Literal[
    "presence", "count", "time", "duration", "attribute", "order", "list",
    "grouping", "comparison", "quotation", "cause", "summary", "open",
]  # fmt: skip


class Subject(BaseModel):
    phrase: str
    """As it was worded, without the article: "red car", "desert"."""
    labels: list[str] = []
    """The detector's labels that it means. Empty where it is outside the detector's classes."""
    attributes: list[str] = []
    name: str | None = None
    ordinal: int | None = None
    """From 1; -1 is the last."""
    zone: str | None = None


class Plan(BaseModel):
    text: str
    """The question with its slips mended and a follow-up's missing words filled in."""
    want: Want
    subject: Subject | None = None
    sense: Literal["sight", "hearing"] | None = None
    """None where either may hold the answer."""
    yes_no: bool = False
    now: bool = False
    language: str = "en"
