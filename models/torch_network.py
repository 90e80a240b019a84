"""A network that PyTorch runs: on a GPU, or on a CPU that OpenVINO does not serve."""

import ctypes.util
from typing import Any

from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.calls import ModelUnavailable


def torch_device(settings: ModelSettings) -> str:
    # Looking for the driver first spares a machine with no GPU the import.
    if settings.device == "cpu" or (settings.device == "auto" and not ctypes.util.find_library("cuda")):
        return "cpu"
    import torch

    if settings.device == "cuda" and not torch.cuda.is_available():
        raise ModelUnavailable("models.device: PyTorch finds no CUDA device. Use auto or cpu.")
    return "cuda" if torch.cuda.is_available() else "cpu"


class TorchNetwork:
    def __init__(self, settings: ModelSettings, blueprint: Any, identity: str) -> None:
        import torch

        if settings.threads:
            torch.set_num_threads(settings.threads)
        self._device = torch_device(settings)
        self._module = blueprint.module.to(self._device)
        self.facts: dict[str, Any] = blueprint.facts
        self.identity = identity

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        import torch

        with torch.inference_mode():
            outputs = self._module(*(torch.tensor(array, device=self._device) for array in inputs))
        return [output.cpu().numpy() for output in outputs]
