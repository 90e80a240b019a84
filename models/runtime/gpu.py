"""Whether an NVIDIA GPU can really run a model. That a library lists one proves little."""

import ctypes.util
from collections.abc import Iterator
from contextlib import contextmanager

from framelore.config.models import ModelSettings
from framelore.models.client import GpuUnusable

WORKING_BYTES = 1_000_000_000
"""Must be free beside a model's weights, for a batch. With less, the model would load and each call would fail."""


def torch_device(settings: ModelSettings) -> str:
    """Raises GpuUnusable."""
    # Looking for the driver first spares a machine with no GPU the import.
    if settings.device != "cuda" and not (settings.device == "auto" and ctypes.util.find_library("cuda")):
        return "cpu"
    import torch

    if torch.cuda.is_available():
        check_cuda()
        return "cuda"
    # A container may have the driver's library and no GPU, and a cluster hides it from some workers.
    if settings.device == "auto" and not torch.cuda.device_count():
        return "cpu"
    raise GpuUnusable("PyTorch finds no CUDA device, or its driver is too old")


def check_cuda() -> None:
    """One small matmul, and enough free memory. PyTorch lists a GPU that it has no kernels for, such as a GTX 1080."""
    import torch

    with loading_on("cuda"):
        ones = torch.ones(8, 8, device="cuda", dtype=torch.float16)
        (ones @ ones).sum().item()
        free, _ = torch.cuda.mem_get_info()
    if free < WORKING_BYTES:
        raise GpuUnusable(f"only {free / 1e9:.1f} GB of its memory are free")


@contextmanager
def loading_on(device: str) -> Iterator[None]:
    """A failure in here is the GPU's, if that is the device."""
    try:
        yield
    except RuntimeError as error:
        if device != "cuda":
            raise
        # What follows the first sentence is advice on debugging kernels and tuning the allocator.
        raise GpuUnusable(str(error).partition("\n")[0].partition(". ")[0]) from None
