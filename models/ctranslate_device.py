"""Where CTranslate2 runs. Its CUDA is its own: it may want another cuBLAS than the one that PyTorch brought."""

import ctypes
from importlib import metadata
from typing import NamedTuple

from framelore.config.models import ModelSettings
from framelore.models.calls import GpuUnusable
from framelore.models.gpu import loading_on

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
    """Raises GpuUnusable."""
    if settings.device not in ("auto", "cuda"):
        return ON_CPU
    import ctranslate2

    if not ctranslate2.get_cuda_device_count():
        if settings.device == "auto":
            return ON_CPU
        raise GpuUnusable("CTranslate2 finds no CUDA device")
    if not _load_cublas():
        raise GpuUnusable(f"CTranslate2 needs {CUBLAS}, which `pip install {CUBLAS_PACKAGE}` brings")
    with loading_on("cuda"):
        supported = ctranslate2.get_supported_compute_types("cuda")
    kinds = ("float16", *GPU_TYPES) if fits_float16 else GPU_TYPES
    return Placement("cuda", next(kind for kind in kinds if kind in supported))


def _load_cublas() -> bool:
    """pip puts it where the system's loader does not look. Once it is loaded, CTranslate2 finds it by name."""
    packaged = [file for found in metadata.distributions(name=CUBLAS_PACKAGE) for file in found.files or ()]
    try:
        ctypes.CDLL(next((str(file.locate()) for file in packaged if file.name == CUBLAS), CUBLAS))
    except OSError:
        return False
    return True
