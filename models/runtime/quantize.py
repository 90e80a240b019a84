"""A transformer's linear layers in 8-bit integers, in the form that OpenVINO runs quickly on every x86 CPU.

Its integer matrix product gains nothing on a CPU without VNNI, while its integer convolution is twice as fast as floats
there too. So each layer becomes a 1×1 convolution over the row of tokens.
"""

from collections.abc import Sequence

import torch

WEIGHT_STEPS = 63
"""7 bits. Without VNNI, products are summed in pairs in 16 bits, which wider weights can overflow."""
SMOOTHING = 0.6
"""How much of a loud channel's range is moved from the input into the weights (SmoothQuant, Xiao et al., 2023)."""
QUIETEST_CHANNEL = 0.01
"""Of the loudest. A channel that was silent in calibration may not be so on a photograph."""


class IntegerLinear(torch.nn.Module):
    """Each token has its own scale: a few are far larger than the rest, which one range for all would drown."""

    def __init__(self, layer: torch.nn.Linear, loudness: torch.Tensor) -> None:
        super().__init__()
        loudness = loudness.clamp(min=QUIETEST_CHANNEL * loudness.max())
        moved = loudness**SMOOTHING / layer.weight.abs().amax(0).clamp(min=1e-4) ** (1 - SMOOTHING)
        weights = (layer.weight * moved)[..., None, None]
        step = weights.abs().amax(1, keepdim=True).clamp(min=1e-12) / WEIGHT_STEPS
        self.register_buffer("steps", (weights / step).round().to(torch.int8))
        self.register_buffer("step", step)
        self.register_buffer("damping", 1 / moved)
        self.bias = layer.bias

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        tokens = tokens * self.damping
        peaks = tokens.abs().amax(-1, keepdim=True).clamp(min=1e-9)
        row = (tokens * peaks.reciprocal())[None].permute(0, 3, 1, 2)
        row = torch.fake_quantize_per_tensor_affine(row, 1 / 127, 0, -128, 127)
        result = torch.nn.functional.conv2d(row, self.steps.float() * self.step).permute(0, 2, 3, 1)[0] * peaks
        return result if self.bias is None else result + self.bias


def to_integers(network: torch.nn.Module, blocks: torch.nn.Module, samples: Sequence[torch.Tensor]) -> None:
    """Replace the linear layers under `blocks`, after hearing how loud their channels are as the network runs."""
    layers = {name: layer for name, layer in blocks.named_modules() if isinstance(layer, torch.nn.Linear)}
    heard: dict[torch.nn.Module, list[torch.Tensor]] = {layer: [] for layer in layers.values()}

    def listen(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        sizes = inputs[0].abs().flatten(0, -2)
        heard[layer].append((sizes / sizes.amax(-1, keepdim=True).clamp(min=1e-9)).quantile(0.99, dim=0))

    for layer in layers.values():
        layer.register_forward_pre_hook(listen)
    with torch.no_grad():
        for sample in samples:
            network(sample)
        for name, layer in layers.items():
            blocks.set_submodule(name, IntegerLinear(layer, torch.stack(heard[layer]).amax(0)))
