"""The async way to every embedded model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Protocol

from framelore.config.errors import FrameloreError
from framelore.models.skills import (
    WHOLE,
    Detection,
    Image,
    Look,
    Parse,
    Reply,
    Samples,
    Skill,
    Span,
    SpeechSegment,
    TextLine,
    Vector,
)


class ModelError(FrameloreError):
    """One call raised, hung or lost its worker. The next may work."""


class ModelUnavailable(ModelError):
    """The model can't be fetched or loaded."""


class GpuUnusable(ModelUnavailable):
    """There is a GPU, or one was asked for, and the model can't run on it. The text is the cause alone."""


class ModelHung(ModelError):
    """The model hung."""


class OutOfMemory(ModelError):
    """Its worker is replaced, which gives back what the call took."""


class WorkerLost(ModelError):
    """A worker on another machine died or fell silent, so the call may do better elsewhere."""


class Priority(IntEnum):
    """Lower goes first."""

    QUESTION = 0
    TRACKING_HIGH = 1
    ARRIVAL = 2
    """The few calls, one after the other, that tell whether something has come into a live stream's view."""
    TRACKING = 3
    """Speech too. A live stream's `priority` setting moves its calls, arrivals too, to the high or the low."""
    TRACKING_LOW = 4
    KEY_FRAMES = 5
    MEMORY = 6
    REPLAY = 7
    """All of a replay's calls, while live streams run. They are never dropped, and now and then one goes ahead."""


@dataclass(frozen=True)
class Call:
    skill: Skill
    method: str
    arguments: tuple[Any, ...]
    priority: Priority
    owner: str
    """Owners of one priority take turns."""


class Workers(Protocol):
    async def run(self, call: Call) -> Any: ...


@dataclass(frozen=True)
class Models:
    """Each method runs the one of the same name in skills.py, in a worker."""

    workers: Workers
    priority: Priority = Priority.QUESTION
    owner: str = ""

    def on_behalf_of(self, owner: str, priority: Priority) -> "Models":
        return replace(self, owner=owner, priority=priority)

    async def transcribe(
        self, samples: Samples, languages: Sequence[str] = (), vocabulary: Sequence[str] = ()
    ) -> list[SpeechSegment]:
        return await self._run("speech", "transcribe", samples, languages, vocabulary)

    async def detect(self, image: Image, look: Look = WHOLE) -> list[Detection]:
        return await self._run("detector", "detect", image, look)

    async def labels(self) -> list[str]:
        return await self._run("detector", "labels")

    async def embed_images(self, images: Sequence[Image]) -> Vector:
        return await self._run("image_text", "embed_images", images)

    async def embed_phrases(self, phrases: Sequence[str]) -> Vector:
        return await self._run("image_text", "embed_phrases", phrases)

    async def logit_scale(self) -> float:
        return await self._run("image_text", "logit_scale")

    async def embed_appearance(self, crops: Sequence[Image]) -> Vector:
        return await self._run("appearance", "embed_images", crops)

    async def read_screen(self, image: Image) -> list[TextLine]:
        return await self._run("screen_text", "read_screen", image)

    async def describe(self, images: Sequence[Image], prompt: str, max_tokens: int) -> str:
        return await self._run("vision", "describe", images, prompt, max_tokens)

    async def chance_of_yes(self, image: Image, question: str) -> float:
        return await self._run("vision", "chance_of_yes", image, question)

    async def embed_sentences(self, texts: Sequence[str]) -> Vector:
        return await self._run("sentences", "embed_sentences", texts)

    async def rerank(self, question: str, passages: Sequence[str]) -> list[float]:
        return await self._run("reranker", "rerank", question, passages)

    async def read(self, question: str, passages: Sequence[str]) -> list[Span]:
        return await self._run("reader", "read", question, passages)

    async def reason(self, prompt: str, max_tokens: int) -> Reply:
        return await self._run("reasoner", "reason", prompt, max_tokens)

    async def parse(self, texts: Sequence[str]) -> list[Parse]:
        return await self._run("parser", "parse", texts)

    async def _run(self, skill: Skill, method: str, *arguments: Any) -> Any:
        return await self.workers.run(Call(skill, method, arguments, self.priority, self.owner))
