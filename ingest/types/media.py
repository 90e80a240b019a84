"""What a source yields: frames, sound, cues and connection events. Every time is in UTC seconds since 1970."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from framelore.ingest.types.images import crop
from framelore.models.skills import SAMPLE_RATE, Box, Image, Samples

Sense = Literal["sight", "hearing"]


@dataclass(frozen=True)
class Frame:
    """Already upright, scaled and masked."""

    time: float
    image: Image
    zoom: Callable[[Box], Image] | None = field(default=None, compare=False, repr=False)
    """Gives a part at the source's own resolution, upright and masked. It blocks. None where `image` is all there is.

    It holds the decoded frame, and a live stream has only a few to give. So drop it from a frame that is kept.
    """

    def part(self, box: Box) -> Image:
        """As sharp as it can be had. It blocks."""
        return self.zoom(box) if self.zoom else crop(self.image, box)


@dataclass(frozen=True)
class Sound:
    time: float
    samples: Samples
    apart: Mapping[int, Samples] = field(default_factory=dict)
    """By channel, what else sounds at the same time: another microphone, or another language."""
    partial: bool = False
    """The source has more sound at this time, which is not listened to."""

    @property
    def end(self) -> float:
        return self.time + len(self.samples) / SAMPLE_RATE

    def mixed(self) -> Samples:
        return np.clip(sum(self.apart.values(), self.samples), -1, 1)

    def changed(self, change: Callable[[Samples], Samples]) -> "Sound":
        return replace(self, samples=change(self.samples), apart={n: change(one) for n, one in self.apart.items()})

    def cut(self, first: int, last: int) -> "Sound":
        """From one sample to another."""
        return replace(self.changed(lambda samples: samples[first:last]), time=self.time + first / SAMPLE_RATE)


@dataclass(frozen=True)
class Cue:
    """A subtitle, as plain text."""

    time: float
    end: float
    text: str
    language: str = ""
    speaker: str = ""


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
    """Load shedding: media that its source did send was not read in time, or was recorded and not handed on."""

    time: float
    end: float
    sense: Sense
    count: int


Media = Frame | Sound | Cue
