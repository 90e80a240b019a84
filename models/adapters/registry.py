"""Which adapter serves each skill. Each is imported only in the worker that needs it."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

import structlog

from framelore.config.errors import FrameloreError
from framelore.config.models import ModelSettings
from framelore.models.client import Call, GpuUnusable, ModelUnavailable
from framelore.models.runtime.process import describe_failure
from framelore.models.skills import Skill

log = structlog.get_logger()

ModelPart = Skill | Literal["phrases"]
"""What loads as one. The image-text model is two: its text half serves questions, and its image half, streams."""

ADAPTERS: dict[ModelPart, str] = {
    "speech": "whisper:Whisper",
    "detector": "detector:ObjectDetector",
    "image_text": "embedders:load_image_half",
    "phrases": "embedders:PhraseEmbedder",
    "appearance": "embedders:load_appearance",
    "screen_text": "ocr:RapidReader",
    "vision": "vlm:load_vision",
    "sentences": "sentences:SentenceVectors",
    "reranker": "sentences:CrossEncoder",
    "reader": "extractive_qa:ExtractiveReader",
    "reasoner": "text_generator:TextToText",
    "parser": "parser:SpacyParser",
    "chat": "transformers_chat:TransformersChat",
}

Loader = Callable[[ModelPart, ModelSettings], object]
LoadFunction = Callable[[str, Loader, tuple[Any, ...]], int]
"""A worker's `load`."""


class Loaded(NamedTuple):
    batch_size: int
    gpu_fault: str | None
    """Why it is on the CPU, although there is a GPU."""


def parts_of(skill: Skill) -> tuple[ModelPart, ...]:
    return (skill, "phrases") if skill == "image_text" else (skill,)


def skill_of(part: ModelPart) -> Skill:
    return "image_text" if part == "phrases" else part


def part_for(call: Call) -> ModelPart:
    return "phrases" if call.skill == "image_text" and call.method != "embed_images" else call.skill


def load_model(part: ModelPart, settings: ModelSettings) -> object:
    try:
        return resolve_name(f"framelore.models.adapters.{ADAPTERS[part]}")(settings)
    except FrameloreError:
        raise
    except Exception as error:
        key = skill_of(part)
        name = getattr(settings, key, "the model")
        raise ModelUnavailable(f"models.{key}: can't load {name} ({describe_failure(error)}).") from None


def load_in_worker(load: LoadFunction, part: ModelPart, settings: ModelSettings, loader: Loader = load_model) -> Loaded:
    """With `device = "auto"`, what can't run on the GPU runs on the CPU, and the log says why."""
    try:
        return Loaded(load(part, loader, (part, settings)), None)
    except GpuUnusable as cause:
        if settings.device != "auto":
            raise ModelUnavailable(f"models.device: the GPU can't be used: {cause}. Use auto or cpu.") from None
        log.warning("the GPU can't be used, so a model runs on the CPU", model=part, cause=str(cause))
        return Loaded(load(part, loader, (part, settings.model_copy(update={"device": "cpu"}))), str(cause))
