"""Which adapter serves each skill. Each is imported only in the worker that needs it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import structlog

from framelore.config.errors import FrameloreError
from framelore.config.models import ModelSettings
from framelore.models import parts, skills
from framelore.models.chat import ChatModel
from framelore.models.client import GpuUnusable, ModelUnavailable
from framelore.models.parts import AdapterT, Interface, ModelPart, skill_of
from framelore.models.runtime.process import describe_failure

log = structlog.get_logger()

ADAPTERS: dict[ModelPart, Callable[[ModelSettings], object]] = {}

Loader = Callable[[ModelPart, ModelSettings], object]
LoadFunction = Callable[[str, Loader, tuple[Any, ...]], int]
"""A worker's `load`."""


class Loaded(NamedTuple):
    batch_size: int
    gpu_fault: str | None
    """Why it is on the CPU, although there is a GPU."""


def load_model(part: ModelPart, settings: ModelSettings) -> object:
    try:
        return ADAPTERS[part](settings)
    except FrameloreError:
        raise
    except Exception as error:
        key = skill_of(part)
        name = getattr(settings, key, "the model")
        raise ModelUnavailable(f"models.{key}: can't load {name} ({describe_failure(error)}).") from None


def load_in_worker(load: LoadFunction, part: ModelPart, settings: ModelSettings, loader: Loader = load_model) -> Loaded:
    """With `device = "auto"`, what can't run on the GPU falls back to the CPU, and the log says why."""
    try:
        return Loaded(load(part, loader, (part, settings)), None)
    except GpuUnusable as cause:
        if settings.device != "auto":
            raise ModelUnavailable(f"models.device: the GPU can't be used: {cause}. Use auto or cpu.") from None
        log.warning("the GPU can't be used, so a model runs on the CPU", model=part, cause=str(cause))
        return Loaded(load(part, loader, (part, settings.model_copy(update={"device": "cpu"}))), str(cause))


def register(interface: Interface[AdapterT]) -> Callable[[Callable[[ModelSettings], AdapterT]], None]:
    """The type checker holds what the function returns to the part's Protocol."""

    def add(load: Callable[[ModelSettings], AdapterT]) -> None:
        ADAPTERS[interface.part] = load

    return add


@register(parts.SPEECH)
def _speech(settings: ModelSettings) -> skills.Transcriber:
    from framelore.models.adapters.whisper import Whisper

    return Whisper(settings)


@register(parts.VOICES)
def _voices(settings: ModelSettings) -> skills.VoiceEmbedder:
    from framelore.models.adapters.voices import VoiceEncoder

    return VoiceEncoder(settings)


@register(parts.DETECTOR)
def _detector(settings: ModelSettings) -> skills.Detector:
    from framelore.models.adapters.detector import ObjectDetector

    return ObjectDetector(settings)


@register(parts.IMAGE_TEXT)
def _image_text(settings: ModelSettings) -> skills.ImageEmbedder:
    from framelore.models.adapters.embedders import load_image_text

    return load_image_text(settings)


@register(parts.PHRASES)
def _phrases(settings: ModelSettings) -> skills.PhraseEmbedder:
    from framelore.models.adapters.embedders import TextEncoder

    return TextEncoder(settings)


@register(parts.APPEARANCE)
def _appearance(settings: ModelSettings) -> skills.ImageEmbedder:
    from framelore.models.adapters.embedders import load_appearance

    return load_appearance(settings)


@register(parts.SCREEN_TEXT)
def _screen_text(settings: ModelSettings) -> skills.ScreenReader:
    from framelore.models.adapters.ocr import RapidReader

    return RapidReader(settings)


@register(parts.VISION)
def _vision(settings: ModelSettings) -> skills.VisionModel:
    from framelore.models.adapters.vlm import load_vision

    return load_vision(settings)


@register(parts.SENTENCES)
def _sentences(settings: ModelSettings) -> skills.SentenceEmbedder:
    from framelore.models.adapters.sentences import SentenceEncoder

    return SentenceEncoder(settings)


@register(parts.RERANKER)
def _reranker(settings: ModelSettings) -> skills.Reranker:
    from framelore.models.adapters.sentences import CrossEncoder

    return CrossEncoder(settings)


@register(parts.READER)
def _reader(settings: ModelSettings) -> skills.Reader:
    from framelore.models.adapters.extractive_qa import ExtractiveReader

    return ExtractiveReader(settings)


@register(parts.REASONER)
def _reasoner(settings: ModelSettings) -> skills.Reasoner:
    from framelore.models.adapters.text_generator import TextToText

    return TextToText(settings)


@register(parts.PARSER)
def _parser(settings: ModelSettings) -> skills.Parser:
    from framelore.models.adapters.parser import SpacyParser

    return SpacyParser(settings)


@register(parts.CHAT)
def _chat(settings: ModelSettings) -> ChatModel:
    from framelore.models.adapters.transformers_chat import TransformersChat

    return TransformersChat(settings)
