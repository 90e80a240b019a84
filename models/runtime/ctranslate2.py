"""CTranslate2: its format, its memory and its device. It may want another cuBLAS than the one that PyTorch brought."""

import ctypes
import hashlib
import json
import platform
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from framelore.config.models import ModelSettings
from framelore.models.client import GpuUnusable, ModelUnavailable
from framelore.models.runtime.gpu import loading_on
from framelore.models.runtime.process import describe_failure
from framelore.models.runtime.source import Source, source_of

KEPT_BYTES = 256 << 20
"""Freed memory that a worker may hold on to. A layer of whisper-base takes 72 MB for its attention."""
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8

CUBLAS = "libcublas.so.12"
"""CTranslate2 looks for it only at its first matrix multiplication, so without it a model loads and each call fails."""
CUBLAS_PACKAGE = "nvidia-cublas-cu12"
GPU_TYPES = ("int8_bfloat16", "int8_float32", "float32")
"""In order of preference. CTranslate2's own choice multiplies in float16, which T5 overflows."""


def ctranslate_folder(settings: ModelSettings, key: str) -> Path:
    """The model that a settings key names. It is converted once, into the cache."""
    source = source_of(settings, key)
    target = ctranslate_target(source)
    if not target.exists() and ((whole := source.with_weights()) / "model.bin").exists():
        # faster-whisper would download another model's in its place.
        if not (whole / "tokenizer.json").exists():
            raise ModelUnavailable(
                f"models.{key}: {source.name} has no tokenizer.json. Copy it from the original model."
            )
        return whole
    source.convert(target, {target: partial(_convert, key)}, partial(_read, key))
    return target


def ctranslate_target(source: Source) -> Path:
    name = Path(source.name).name
    if source.commit:
        return source.target(name, 1)
    files = sorted((file.name, file.stat().st_size, file.stat().st_mtime) for file in source.folder.iterdir())
    return source.cache / f"{name}-{hashlib.sha256(repr((source.folder.resolve(), files)).encode()).hexdigest()[:12]}"


def _read(key: str, folder: Path) -> None:
    import ctranslate2
    from tokenizers import Tokenizer

    # CTranslate2 would load without its config, and fail at each call.
    json.loads((folder / "config.json").read_bytes())
    Tokenizer.from_file(str(folder / "tokenizer.json"))
    (ctranslate2.models.Whisper if key == "speech" else ctranslate2.Translator)(str(folder))


def _convert(key: str, source: Path, folder: Path) -> None:
    import transformers
    from ctranslate2.converters import TransformersConverter

    transformers.logging.disable_progress_bar()
    try:
        TransformersConverter(str(source)).convert(str(folder), quantization="int8", force=True)
        transformers.AutoTokenizer.from_pretrained(source).backend_tokenizer.save(str(folder / "tokenizer.json"))
    except Exception as error:
        raise ModelUnavailable(f"models.{key}: can't convert {source} ({describe_failure(error)}).") from None


def reuse_freed_memory() -> None:
    """CTranslate2 frees each layer's buffers, and glibc gives large ones back to the system at once. Faulting them in
    again is a quarter of the time of Whisper's encoder. This holds for the whole process."""
    if platform.libc_ver()[0] == "glibc":
        # A thread's own arena can't hold a block of over 64 MB.
        for option, value in ((M_ARENA_MAX, 1), (M_MMAP_THRESHOLD, KEPT_BYTES), (M_TRIM_THRESHOLD, KEPT_BYTES)):
            ctypes.CDLL(None).mallopt(option, value)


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
