"""The parts in which models load, each with the Protocol that holds both its callers and its adapter."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from framelore.models import skills
from framelore.models.chat import ChatModel

AdapterT = TypeVar("AdapterT")

ModelPart = skills.Skill | Literal["phrases"]
"""What loads as one. The image-text model is two: its text encoder serves questions, and its image encoder, streams."""


@dataclass(frozen=True)
class Interface(Generic[AdapterT]):
    """Ties a part to its Protocol, for the type checker."""

    part: ModelPart


SPEECH = Interface[skills.Transcriber]("speech")
VOICES = Interface[skills.VoiceEmbedder]("voices")
DETECTOR = Interface[skills.Detector]("detector")
IMAGE_TEXT = Interface[skills.ImageEmbedder]("image_text")
PHRASES = Interface[skills.PhraseEmbedder]("phrases")
APPEARANCE = Interface[skills.ImageEmbedder]("appearance")
SCREEN_TEXT = Interface[skills.ScreenReader]("screen_text")
VISION = Interface[skills.VisionModel]("vision")
SENTENCES = Interface[skills.SentenceEmbedder]("sentences")
RERANKER = Interface[skills.Reranker]("reranker")
READER = Interface[skills.Reader]("reader")
REASONER = Interface[skills.Reasoner]("reasoner")
PARSER = Interface[skills.Parser]("parser")
CHAT = Interface[ChatModel]("chat")


def parts_of(skill: skills.Skill) -> tuple[ModelPart, ...]:
    return (skill, "phrases") if skill == "image_text" else (skill,)


def skill_of(part: ModelPart) -> skills.Skill:
    return "image_text" if part == "phrases" else part
