"""Which adapter serves each skill. Each is imported only in the worker that needs it."""

from pkgutil import resolve_name
from typing import Literal

from framelore.config.errors import FrameloreError
from framelore.config.models import ModelSettings
from framelore.models.calls import Call, ModelUnavailable
from framelore.models.process import describe_failure
from framelore.models.skills import Skill

Part = Skill | Literal["phrases"]
"""What loads as one. The image-text model is two: its text half serves questions, and its image half, streams."""

ADAPTERS: dict[Part, str] = {
    "speech": "whisper:Whisper",
    "detector": "detector:ObjectDetector",
    "image_text": "embedders:load_image_half",
    "phrases": "embedders:PhraseEmbedder",
    "appearance": "embedders:load_appearance",
    "screen_text": "ocr:RapidReader",
    "vision": "vision:load_vision",
    "sentences": "text:SentenceVectors",
    "reranker": "text:CrossEncoder",
    "reader": "reader:ExtractiveReader",
    "reasoner": "reasoner:TextToText",
    "parser": "parser:SpacyParser",
    "chat": "transformers_chat:TransformersChat",
}


def parts_of(skill: Skill) -> tuple[Part, ...]:
    return (skill, "phrases") if skill == "image_text" else (skill,)


def part_for(call: Call) -> Part:
    return "phrases" if call.skill == "image_text" and call.method != "embed_images" else call.skill


def load_model(part: Part, settings: ModelSettings) -> object:
    try:
        return resolve_name(f"framelore.models.{ADAPTERS[part]}")(settings)
    except FrameloreError:
        raise
    except Exception as error:
        key = "image_text" if part == "phrases" else part
        name = getattr(settings, key, "the model")
        raise ModelUnavailable(f"models.{key}: can't load {name} ({describe_failure(error)}).") from None
