"""A neural network from arrays to arrays, run by OpenVINO or by PyTorch.

An adapter prepares inputs and reads outputs in the same way for both. A recipe (export.py) builds the PyTorch module,
and records the metadata that the adapter needs. Once converted, it loads without PyTorch or transformers.
"""

import hashlib
import json
import platform
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.client import ModelUnavailable
from framelore.models.runtime.download import model_folder
from framelore.models.runtime.gpu import torch_device
from framelore.models.runtime.kept_graph import NETWORK
from framelore.models.runtime.openvino_network import FACTS, OpenVinoNetwork, check_loads
from framelore.models.runtime.preprocess import to_pixels
from framelore.models.runtime.process import describe_failure
from framelore.models.runtime.source import Source, source_of
from framelore.models.runtime.torch_network import TorchNetwork
from framelore.models.skills import Image

RECIPES = {
    "detector": ("detector",),
    "image_text": ("image_half", "text_half"),
    "appearance": ("appearance",),
    "vision": ("smolvlm_eyes", "smolvlm_language"),
    "sentences": ("sentences",),
    "reranker": ("reranker",),
    "reader": ("reader",),
}
"""By the key of a model's setting. They are converted together."""
REVISIONS = {"detector": 2, "text_half": 2, "image_half": 2, "smolvlm_eyes": 2}
"""Raise a recipe's number whenever it changes, so that what it made before is not used."""
IMAGE_RECIPES = ("detector", "image_half", "appearance", "smolvlm_eyes")
"""What goes to an Intel GPU. Text has dynamic shapes, and it would compile kernels for each."""
MAX_BATCH_PIXELS = 17 * 512**2
"""A batch of larger images has fewer, so that the GPU memory it takes does not grow with `detector_size`."""


class Network(Protocol):
    metadata: dict[str, Any]
    identity: str
    """Changes whenever its outputs may."""

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]: ...


def open_network(settings: ModelSettings, key: str, recipe: str) -> Network:
    """`key` is the setting that names the model."""
    if not uses_openvino(settings):
        whole = model_folder(getattr(settings, key), f"models.{key}")
        return TorchNetwork(settings, _build(whole, recipe), f"torch-{_fingerprint(whole, recipe)}")
    source = source_of(settings, key)
    folder = network_folder(source, recipe)
    targets = {network_folder(source, each): partial(_convert, key, each) for each in (recipe, *RECIPES[key])}
    source.convert(folder, targets, check_loads)
    on_gpu = settings.device == "intel-gpu" and recipe in IMAGE_RECIPES
    return OpenVinoNetwork(settings, folder, on_gpu, _needs_float32(source.folder, recipe))


def network_folder(source: Source, recipe: str) -> Path:
    if source.commit:
        return source.target(recipe, REVISIONS.get(recipe, 1))
    return source.cache / f"{recipe}-{_fingerprint(source.folder, recipe)}"


def _needs_float32(source: Path, recipe: str) -> bool:
    """OpenVINO uses bfloat16 where a CPU has it. Later detectors than DETR then select other boxes to refine.

    A decoder with int8 weights is a third slower in it, since only float32 has its activations quantized.
    """
    if recipe == "smolvlm_language":
        return True
    return recipe == "detector" and json.loads((source / "config.json").read_bytes())["model_type"] != "detr"


def uses_openvino(settings: ModelSettings) -> bool:
    if settings.engine != "auto":
        return settings.engine == "openvino"
    return platform.machine().lower() in ("x86_64", "amd64") and torch_device(settings) == "cpu"


def _fingerprint(source: Path, recipe: str) -> str:
    files = sorted(
        (file.name, file.stat().st_size, file.stat().st_mtime) for file in source.iterdir() if file.is_file()
    )
    return hashlib.sha256(repr((files, REVISIONS.get(recipe, 1))).encode()).hexdigest()[:12]


def _build(source: Path, recipe: str) -> Any:
    module = "export_smolvlm" if recipe.startswith("smolvlm") else "export"
    return resolve_name(f"framelore.models.runtime.{module}:{recipe}")(source)


def _convert(key: str, recipe: str, source: Path, folder: Path) -> None:
    from framelore.models.runtime.convert import convert

    try:
        spec = _build(source, recipe)
    except Exception as error:
        raise ModelUnavailable(f"models.{key}: can't load {source} ({describe_failure(error)}).") from None
    try:
        convert(spec, folder / NETWORK)
    except Exception as error:
        raise ModelUnavailable(
            f'models.{key}: can\'t convert {source} ({describe_failure(error)}). Try models.engine = "torch".'
        ) from None
    (folder / FACTS).write_text(json.dumps(spec.metadata), encoding="utf-8")


def batch_size_of(network: Network) -> int:
    return network.batch_size if isinstance(network, TorchNetwork) else 1


def run_images(network: Network, images: Sequence[Image], height: int, width: int) -> list[tuple[NDArray[Any], ...]]:
    """For each image, its row of each output."""
    size = max(1, min(batch_size_of(network), MAX_BATCH_PIXELS // (height * width)))
    rows: list[tuple[NDArray[Any], ...]] = []
    for first in range(0, len(images), size):
        rows += zip(*network(_stack(images[first : first + size], height, width, network.metadata)), strict=True)
    return rows


def _stack(images: Sequence[Image], height: int, width: int, metadata: dict[str, Any]) -> NDArray[np.float32]:
    if len(images) == 1:
        return to_pixels(images[0], height, width, metadata)
    batch = np.empty((len(images), 3, height, width), np.float32)

    def fill(index: int) -> None:
        batch[index] = to_pixels(images[index], height, width, metadata)[0]

    # Scaling an image takes a core longer than the network takes a GPU.
    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(len(images))))
    return batch
