"""What a source yields. Every time in framelore is in UTC seconds since 1970."""

from dataclasses import dataclass
from typing import Literal

from framelore.models.skills import SAMPLE_RATE, Image, Samples

Sense = Literal["sight", "hearing"]


@dataclass(frozen=True)
class Frame:
    """Already upright, scaled and masked."""

    time: float
    image: Image


@dataclass(frozen=True)
class Sound:
    time: float
    samples: Samples

    @property
    def end(self) -> float:
        return self.time + len(self.samples) / SAMPLE_RATE


@dataclass(frozen=True)
class Cue:
    """A subtitle, as plain text."""

    time: float
    end: float
    text: str
    language: str = ""


@dataclass(frozen=True)
class Connected:
    time: float
    senses: frozenset[Sense]


@dataclass(frozen=True)
class Lost:
    """The connection ended or could not be made. The source tries again."""

    time: float
    reason: str
    """For the user, with no password in it."""


@dataclass(frozen=True)
class Faded:
    """One sense stopped while the connection goes on. It is missed until its media comes again."""

    time: float
    sense: Sense


@dataclass(frozen=True)
class Shed:
    """Media was recorded but not handed on, because its reader was too slow."""

    time: float
    end: float
    sense: Sense
    count: int


Media = Frame | Sound | Cue
