"""Where CTranslate2 runs. Its CUDA is its own: it may want another cuBLAS than the one that PyTorch brought."""

import ctypes
from importlib import metadata
from typing import NamedTuple

from framelore.config.models import ModelSettings
from framelore.models.calls import ModelUnavailable

CUBLAS = "libcublas.so.12"
"""CTranslate2 looks for it only at its first product of matrices, so without it a model loads and each call fails."""
CUBLAS_PACKAGE = "nvidia-cublas-cu12"
GPU_TYPES = ("int8_bfloat16", "int8_float32", "float32")
"""In order of preference. CTranslate2's own choice multiplies in float16, which T5 overflows."""


class Placement(NamedTuple):
    device: str
    compute_type: str


ON_CPU = Placement("cpu", "auto")


def ctranslate_placement(settings: ModelSettings, fits_float16: bool = False) -> Placement:
    """With `auto`, what can't run on the GPU runs on the CPU. With `cuda`, it is an error."""
    if settings.device not in ("auto", "cuda"):
        return ON_CPU
    import ctranslate2

    if not ctranslate2.get_cuda_device_count():
        lack = "finds no CUDA device. Use auto or cpu."
    elif not _load_cublas():
        lack = f"needs {CUBLAS}. Install {CUBLAS_PACKAGE}, or use auto or cpu."
    else:
        supported = ctranslate2.get_supported_compute_types("cuda")
        kinds = ("float16", *GPU_TYPES) if fits_float16 else GPU_TYPES
        return Placement("cuda", next(kind for kind in kinds if kind in supported))
    if settings.device == "cuda":
        raise ModelUnavailable(f"models.device: CTranslate2 {lack}")
    return ON_CPU


def _load_cublas() -> bool:
    """pip puts it where the system's loader does not look. Once it is loaded, CTranslate2 finds it by name."""
    packaged = [file for found in metadata.distributions(name=CUBLAS_PACKAGE) for file in found.files or ()]
    try:
        ctypes.CDLL(next((str(file.locate()) for file in packaged if file.name == CUBLAS), CUBLAS))
    except OSError:
        return False
    return True
