"""The async client of every embedded model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Generic, NewType, Protocol, TypeVar, TypeVarTuple

from framelore.config.errors import FrameloreError
from framelore.models import parts, skills
from framelore.models.parts import AdapterT, Interface, ModelPart, skill_of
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

ResultT = TypeVar("ResultT")
Arguments = TypeVarTuple("Arguments")

MethodName = NewType("MethodName", str)
"""No plain string is one, so a call can't go round the type checker."""
LOAD_ONLY = MethodName("")


class ModelError(FrameloreError):
    """One call raised, hung or lost its worker. The next may work."""


class ModelUnavailable(ModelError):
    """The model can't be fetched or loaded."""


class GpuUnusable(ModelUnavailable):
    """There is a GPU, or one was asked for, and the model can't run on it. The text is the cause alone."""


class ModelHung(ModelError):
    """The call timed out."""


class OutOfMemory(ModelError):
    """Its worker is replaced, which frees the memory."""


class WorkerLost(ModelError):
    """A worker on another machine died or stopped answering, so the call may be retried on another."""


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
class Call(Generic[ResultT]):
    """As it goes to a worker. `Models.call` makes it."""

    part: ModelPart
    method: MethodName
    arguments: tuple[Any, ...]
    priority: Priority
    owner: str
    """Owners of one priority are served round-robin."""

    @property
    def skill(self) -> Skill:
        return skill_of(self.part)


class Workers(Protocol):
    async def run(self, call: Call[ResultT]) -> ResultT: ...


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
        return await self.call(parts.SPEECH, skills.Transcriber.transcribe, samples, languages, vocabulary)

    async def embed_voices(self, clips: Sequence[Samples]) -> Vector:
        return await self.call(parts.VOICES, skills.VoiceEmbedder.embed_voices, clips)

    async def detect(self, image: Image, look: Look = WHOLE) -> list[Detection]:
        return await self.call(parts.DETECTOR, skills.Detector.detect, image, look)

    async def labels(self) -> list[str]:
        return await self.call(parts.DETECTOR, skills.Detector.labels)

    async def embed_images(self, images: Sequence[Image]) -> Vector:
        return await self.call(parts.IMAGE_TEXT, skills.ImageEmbedder.embed_images, images)

    async def embed_phrases(self, phrases: Sequence[str]) -> Vector:
        return await self.call(parts.PHRASES, skills.PhraseEmbedder.embed_phrases, phrases)

    async def logit_scale(self) -> float:
        return await self.call(parts.PHRASES, skills.PhraseEmbedder.logit_scale)

    async def embed_appearance(self, crops: Sequence[Image]) -> Vector:
        return await self.call(parts.APPEARANCE, skills.ImageEmbedder.embed_images, crops)

    async def read_screen(self, image: Image) -> list[TextLine]:
        return await self.call(parts.SCREEN_TEXT, skills.ScreenReader.read_screen, image)

    async def describe(self, images: Sequence[Image], prompt: str, max_tokens: int) -> str:
        return await self.call(parts.VISION, skills.VisionModel.describe, images, prompt, max_tokens)

    async def chance_of_yes(self, image: Image, question: str) -> float:
        return await self.call(parts.VISION, skills.VisionModel.chance_of_yes, image, question)

    async def embed_sentences(self, texts: Sequence[str]) -> Vector:
        return await self.call(parts.SENTENCES, skills.SentenceEmbedder.embed_sentences, texts)

    async def rerank(self, question: str, passages: Sequence[str]) -> list[float]:
        return await self.call(parts.RERANKER, skills.Reranker.rerank, question, passages)

    async def read(self, question: str, passages: Sequence[str]) -> list[Span]:
        return await self.call(parts.READER, skills.Reader.read, question, passages)

    async def reason(self, prompt: str, max_tokens: int) -> Reply:
        return await self.call(parts.REASONER, skills.Reasoner.reason, prompt, max_tokens)

    async def parse(self, texts: Sequence[str]) -> list[Parse]:
        return await self.call(parts.PARSER, skills.Parser.parse, texts)

    async def call(
        self, interface: Interface[AdapterT], method: Callable[[AdapterT, *Arguments], ResultT], *arguments: *Arguments
    ) -> ResultT:
        """`method` is one of the part's Protocol, which gives the types of the arguments and of the result."""
        name = MethodName(method.__name__)
        return await self.workers.run(Call(interface.part, name, arguments, self.priority, self.owner))
