"""The embedded models. Each is a hub name or a folder."""

from typing import Literal, Self

from platformdirs import user_cache_path
from pydantic import Field, model_validator

from framelore.config.base import Section, UserPath


class ModelSettings(Section):
    speech: str = "openai/whisper-base"
    voices: str = "resemblyzer"
    """The speaker encoder, or a folder with weights of its shape."""
    detector: str = "facebook/detr-resnet-50"
    detector_size: int = Field(512, ge=128, le=2048)
    """Frames are scaled to the area of a square of this side. Larger finds smaller things, and takes longer."""
    image_text: str = "google/siglip-base-patch16-224"
    appearance: str = "facebook/dinov2-small"
    vision: str = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
    sentences: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    reader: str = "deepset/roberta-base-squad2"
    reasoner: str = "google/flan-t5-large"
    parser: str = "en_core_web_sm"
    device: Literal["auto", "cpu", "cuda", "intel-gpu"] = "auto"
    engine: Literal["auto", "openvino", "torch"] = "auto"
    """`auto` is OpenVINO on an x86 CPU, and PyTorch elsewhere."""
    threads: int | None = Field(None, ge=1)
    cache: UserPath = Field(default_factory=lambda: user_cache_path("framelore"))
    """Where converted models are kept."""

    @model_validator(mode="after")
    def _check_engine(self) -> Self:
        if (self.device, self.engine) == ("intel-gpu", "torch"):
            raise ValueError('only OpenVINO runs on "intel-gpu": leave engine out')
        return self
