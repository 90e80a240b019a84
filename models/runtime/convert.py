"""From a PyTorch module to an OpenVINO file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from framelore.models.runtime.calibration import dead_leaves
from framelore.models.runtime.preprocess import to_pixels
from framelore.models.runtime.quantize import quantize_linear_layers

CALIBRATION_IMAGES = 12
SMOOTHING_IMAGES = 4
"""Fewer will do for dynamic quantization, which finds each token's range at run time."""


@dataclass(frozen=True)
class ExportSpec:
    module: torch.nn.Module
    example: tuple[NDArray[Any], ...]
    shapes: tuple[tuple[int, ...], ...]
    """Of each input, with -1 for a length that varies."""
    metadata: dict[str, Any]
    quantize: Callable[[Any], Any] | None = None
    """Applied to the converted model."""
    int8_blocks: torch.nn.Module | None = None
    """The part of an image network whose linear layers run in int8 once it is converted."""


class Wrapped(torch.nn.Module):
    """A model with a plain signature: tensors in, a tuple of tensors out."""

    def __init__(self, model: torch.nn.Module, run: Callable[..., tuple[torch.Tensor, ...]]) -> None:
        super().__init__()
        self.model = model
        self._run = run
        self.eval().requires_grad_(False)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self._run(*inputs)


def compress_weights(model: Any) -> Any:
    """8-bit weights: a quarter of the memory, and faster where bandwidth limits. The arithmetic stays in floats."""
    import nncf

    return nncf.compress_weights(model)


def quantize_backbone(model: Any, metadata: dict[str, Any]) -> Any:
    """DETR's convolutions in int8, which halves its time. Its transformer is a fifth of the work, and stays."""
    import nncf

    images = [to_pixels(image, 320, 320, metadata) for image in dead_leaves(CALIBRATION_IMAGES)]
    floats = nncf.IgnoredScope(patterns=[r".*(encoder\.layers|decoder|class_labels|bbox_pred|position_emb).*"])
    return nncf.quantize(model, nncf.Dataset(images), subset_size=len(images), ignored_scope=floats)


def convert(spec: ExportSpec, file: Path) -> None:
    import openvino

    if spec.int8_blocks is not None:
        side = spec.metadata["side"]
        images = [to_pixels(image, side, side, spec.metadata) for image in dead_leaves(SMOOTHING_IMAGES)]
        quantize_linear_layers(spec.module, spec.int8_blocks, [torch.from_numpy(pixels) for pixels in images])
    example = tuple(torch.from_numpy(array) for array in spec.example)
    with torch.no_grad():
        traced = torch.jit.trace(spec.module, example, check_trace=False)
    model = openvino.convert_model(traced, example_input=example, input=[list(shape) for shape in spec.shapes])
    openvino.save_model(spec.quantize(model) if spec.quantize else model, file, compress_to_fp16=False)
