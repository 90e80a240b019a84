"""A network that PyTorch runs: on a GPU, or on a CPU that OpenVINO does not serve."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.client import GpuUnusable
from framelore.models.runtime.gpu import check_cuda, loading_on, torch_device

GPU_BATCH_SIZE = 16
"""Images. More take more GPU memory, and keep a question waiting longer."""


def _move(module: Any, device: str) -> Any:
    """Raises GpuUnusable where it does not fit, and leaves the GPU's memory to others."""
    import torch

    if device == "cuda":
        try:
            with loading_on(device):
                module.to(device)
            check_cuda()
        except GpuUnusable:
            module.to("cpu")
            torch.cuda.empty_cache()
            raise
    return module


def load_generator(kind: Any, folder: Path, settings: ModelSettings) -> Any:
    """A transformers model that generates text. Many overflow float16, so a GPU without bfloat16 gets float32."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    if settings.threads:
        torch.set_num_threads(settings.threads)
    device = torch_device(settings)
    half = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return _move(kind.from_pretrained(folder, dtype=torch.bfloat16 if half else torch.float32), device)


class TorchNetwork:
    """On a GPU it multiplies in half precision. Weights, sums and norms stay in full precision."""

    def __init__(self, settings: ModelSettings, spec: Any, identity: str) -> None:
        import torch

        if settings.threads:
            torch.set_num_threads(settings.threads)
        self._device = torch_device(settings)
        self._module = _move(spec.module, self._device)
        self.metadata: dict[str, Any] = spec.metadata
        self.identity = identity
        self.half = self._device == "cuda"
        self.batch_size = GPU_BATCH_SIZE if self._device == "cuda" else 1

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        outputs = self._run(inputs)
        if self.half and not all(np.isfinite(output).all() for output in outputs):
            # Half precision ends at 65,504. A model that passes that once will do so again.
            self.half = False
            outputs = self._run(inputs)
        return outputs

    def _run(self, inputs: tuple[NDArray[Any], ...]) -> list[NDArray[Any]]:
        import torch

        with torch.inference_mode(), torch.autocast(self._device, torch.float16, enabled=self.half):
            outputs = self._module(*(torch.tensor(array, device=self._device) for array in inputs))
        return [output.float().cpu().numpy() for output in outputs]
