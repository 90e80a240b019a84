"""A transformer's linear layers in 8-bit integers, in the form that OpenVINO runs quickly on every x86 CPU.

Its integer matrix product gains nothing on a CPU without VNNI, while its integer convolution is twice as fast as floats
there too. So each layer becomes a 1×1 convolution over the row of tokens.
"""

from collections.abc import Sequence

import torch

WEIGHT_STEPS = 63
"""7 bits. Without VNNI, products are summed in pairs in 16 bits, which wider weights can overflow."""
SMOOTHING = 0.6
"""How much of an outlier channel's range is moved from the input into the weights (SmoothQuant, Xiao et al., 2023)."""
MIN_CHANNEL_RANGE = 0.01
"""Of the largest. A channel that was inactive in calibration may not be so on a photograph."""


class Int8Linear(torch.nn.Module):
    """Per-token dynamic quantization: a few tokens are outliers, and one scale for all would lose the rest."""

    def __init__(self, layer: torch.nn.Linear, ranges: torch.Tensor) -> None:
        super().__init__()
        ranges = ranges.clamp(min=MIN_CHANNEL_RANGE * ranges.max())
        smoothing = ranges**SMOOTHING / layer.weight.abs().amax(0).clamp(min=1e-4) ** (1 - SMOOTHING)
        weights = (layer.weight * smoothing)[..., None, None]
        step = weights.abs().amax(1, keepdim=True).clamp(min=1e-12) / WEIGHT_STEPS
        self.register_buffer("steps", (weights / step).round().to(torch.int8))
        self.register_buffer("step", step)
        self.register_buffer("damping", 1 / smoothing)
        self.bias = layer.bias

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        tokens = tokens * self.damping
        peaks = tokens.abs().amax(-1, keepdim=True).clamp(min=1e-9)
        row = (tokens * peaks.reciprocal())[None].permute(0, 3, 1, 2)
        row = torch.fake_quantize_per_tensor_affine(row, 1 / 127, 0, -128, 127)
        result = torch.nn.functional.conv2d(row, self.steps.float() * self.step).permute(0, 2, 3, 1)[0] * peaks
        return result if self.bias is None else result + self.bias


def quantize_linear_layers(network: torch.nn.Module, blocks: torch.nn.Module, samples: Sequence[torch.Tensor]) -> None:
    """Replace the linear layers under `blocks`, after observing each channel's activation range on the samples."""
    layers = {name: layer for name, layer in blocks.named_modules() if isinstance(layer, torch.nn.Linear)}
    observed: dict[torch.nn.Module, list[torch.Tensor]] = {layer: [] for layer in layers.values()}

    def observe(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        magnitudes = inputs[0].abs().flatten(0, -2)
        observed[layer].append((magnitudes / magnitudes.amax(-1, keepdim=True).clamp(min=1e-9)).quantile(0.99, dim=0))

    for layer in layers.values():
        layer.register_forward_pre_hook(observe)
    with torch.no_grad():
        for sample in samples:
            network(sample)
        for name, layer in layers.items():
            blocks.set_submodule(name, Int8Linear(layer, torch.stack(observed[layer]).amax(0)))
