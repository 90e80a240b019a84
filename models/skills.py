"""What each kind of model can do, and the plain values that it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""Height, width, RGB."""
Samples = NDArray[np.float32]
"""Mono audio at SAMPLE_RATE, from -1 to 1."""
Vector = NDArray[np.float32]
"""Of unit length, so that a dot product is a cosine. Several are the rows of one array."""

SAMPLE_RATE = 16_000

Skill = Literal[
    "speech",
    "detector",
    "image_text",
    "appearance",
    "screen_text",
    "vision",
    "sentences",
    "reranker",
    "reader",
    "reasoner",
    "parser",
    "voices",
    "chat",
]


class Box(NamedTuple):
    """Fractions of the frame, from its top left."""

    left: float
    top: float
    right: float
    bottom: float


class Look(NamedTuple):
    """What part of the frame the detector's image shows. Detections are in the coordinates of the whole frame."""

    region: Box = Box(0, 0, 1, 1)
    scale: float = 1.0
    """Of the size at which it usually sees an image."""


WHOLE = Look()


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: Box


@dataclass(frozen=True)
class Word:
    text: str
    """With the space before it, where the language has one."""
    start: float
    end: float
    probability: float = 1.0


@dataclass(frozen=True)
class SpeechSegment:
    """Its word times count from the first sample given."""

    words: tuple[Word, ...]
    language: str
    language_probability: float = 1.0
    no_speech: float = 0.0
    log_probability: float = 0.0
    compression: float = 1.0


@dataclass(frozen=True)
class TextLine:
    text: str
    score: float
    box: Box


@dataclass(frozen=True)
class Span:
    """The best answer in a passage, by character positions."""

    text: str
    start: int
    end: int
    margin: float
    """Its score less that of "no answer"."""


@dataclass(frozen=True)
class Reply:
    text: str
    chance: float
    """The probability of this exact text."""


@dataclass(frozen=True)
class Token:
    """A word in a dependency parse, with spaCy's English labels."""

    index: int
    text: str
    lemma: str
    pos: str
    tag: str
    dep: str
    head: int
    entity: str
    """PERSON, GPE, DATE and so on, or empty."""
    offset: int
    """The position of its first character."""
    sentence: int
    stop: bool


@dataclass(frozen=True)
class Parse:
    text: str
    tokens: tuple[Token, ...]
    noun_phrases: tuple[range, ...]
    """Token indexes."""

    def children(self, token: Token, *deps: str) -> list[Token]:
        own = (t for t in self.tokens if t.head == token.index and t.index != token.index)
        return [t for t in own if not deps or t.dep in deps]

    def subtree(self, token: Token) -> list[Token]:
        below = [t for child in self.children(token) for t in self.subtree(child)]
        return sorted([token, *below], key=lambda t: t.index)


class Transcriber(Protocol):
    def transcribe(
        self, samples: Samples, languages: Sequence[str], vocabulary: Sequence[str]
    ) -> list[SpeechSegment]: ...


class VoiceEmbedder(Protocol):
    def embed_voices(self, clips: Sequence[Samples]) -> Vector:
        """A vector for each clip of a second or two. Those of one voice lie close together."""


class Detector(Protocol):
    def detect(self, image: Image, look: Look = WHOLE) -> list[Detection]: ...

    def detect_all(self, images: Sequence[Image], looks: Sequence[Look] | None = None) -> list[list[Detection]]: ...

    def labels(self) -> list[str]: ...


class ImageEmbedder(Protocol):
    def embed_images(self, images: Sequence[Image]) -> Vector: ...


class PhraseEmbedder(Protocol):
    """The text encoder of the image-text model."""

    def embed_phrases(self, phrases: Sequence[str]) -> Vector: ...

    def logit_scale(self) -> float:
        """What a cosine is multiplied by before a softmax over phrases."""


class ScreenReader(Protocol):
    def read_screen(self, image: Image) -> list[TextLine]: ...


class VisionModel(Protocol):
    def describe(self, images: Sequence[Image], prompt: str, max_tokens: int) -> str: ...

    def chance_of_yes(self, image: Image, question: str) -> float: ...


class BatchedVisionModel(VisionModel, Protocol):
    """What a vision adapter with a `batch_size` must be."""

    def describe_all(
        self, images: Sequence[Sequence[Image]], prompts: Sequence[str], max_tokens: Sequence[int]
    ) -> list[str]: ...


class SentenceEmbedder(Protocol):
    def embed_sentences(self, texts: Sequence[str]) -> Vector: ...


class Reranker(Protocol):
    def rerank(self, question: str, passages: Sequence[str]) -> list[float]: ...


class Reader(Protocol):
    def read(self, question: str, passages: Sequence[str]) -> list[Span]: ...


class Reasoner(Protocol):
    def reason(self, prompt: str, max_tokens: int) -> Reply: ...


class Parser(Protocol):
    def parse(self, texts: Sequence[str]) -> list[Parse]: ...
