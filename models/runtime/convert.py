"""From a PyTorch module to an OpenVINO file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from framelore.models.runtime.calibration import dead_leaves
from framelore.models.runtime.preprocess import to_pixels
from framelore.models.runtime.quantize import to_integers

CALIBRATION_PICTURES = 12
SMOOTHING_PICTURES = 4
"""Fewer will do for integer layers, which find each token's range as they run."""


@dataclass(frozen=True)
class ExportSpec:
    module: torch.nn.Module
    example: tuple[NDArray[Any], ...]
    shapes: tuple[tuple[int, ...], ...]
    """Of each input, with -1 for a length that varies."""
    facts: dict[str, Any]
    shrink: Callable[[Any], Any] | None = None
    """Takes the converted model to 8 bits."""
    integer_blocks: torch.nn.Module | None = None
    """The part of a network of pictures whose linear layers run in integers once it is converted."""


class Wrapped(torch.nn.Module):
    """A model with a plain signature: tensors in, a tuple of tensors out."""

    def __init__(self, model: torch.nn.Module, run: Callable[..., tuple[torch.Tensor, ...]]) -> None:
        super().__init__()
        self.model = model
        self._run = run
        self.eval().requires_grad_(False)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self._run(*inputs)


def eight_bit_weights(model: Any) -> Any:
    """A quarter of the memory, and quicker where reading the weights is the cost. The arithmetic stays in floats."""
    import nncf

    return nncf.compress_weights(model)


def eight_bit_backbone(model: Any, facts: dict[str, Any]) -> Any:
    """DETR's convolutions in integers, which halves its time. Its transformer is a fifth of the work, and stays."""
    import nncf

    pictures = [to_pixels(picture, 320, 320, facts) for picture in dead_leaves(CALIBRATION_PICTURES)]
    floats = nncf.IgnoredScope(patterns=[r".*(encoder\.layers|decoder|class_labels|bbox_pred|position_emb).*"])
    return nncf.quantize(model, nncf.Dataset(pictures), subset_size=len(pictures), ignored_scope=floats)


def convert(blueprint: ExportSpec, file: Path) -> None:
    import openvino

    if blueprint.integer_blocks is not None:
        side = blueprint.facts["side"]
        pictures = [to_pixels(picture, side, side, blueprint.facts) for picture in dead_leaves(SMOOTHING_PICTURES)]
        to_integers(blueprint.module, blueprint.integer_blocks, [torch.from_numpy(pixels) for pixels in pictures])
    example = tuple(torch.from_numpy(array) for array in blueprint.example)
    with torch.no_grad():
        traced = torch.jit.trace(blueprint.module, example, check_trace=False)
    model = openvino.convert_model(traced, example_input=example, input=[list(shape) for shape in blueprint.shapes])
    openvino.save_model(blueprint.shrink(model) if blueprint.shrink else model, file, compress_to_fp16=False)
