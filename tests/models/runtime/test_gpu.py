"""A GPU that is listed, and can't run a model."""

import ctypes.util
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from structlog.testing import capture_logs

from framelore.config.models import ModelSettings
from framelore.models.client import GpuUnusable, Models, ModelUnavailable
from framelore.models.runtime.gpu import torch_device
from framelore.models.workers.pool import LocalWorkers
from tests.models.workers.puppet import load_puppet

NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def torch(monkeypatch):
    cuda = SimpleNamespace(is_available=lambda: True, device_count=lambda: 1, mem_get_info=lambda: (8e9, 24e9))
    library = SimpleNamespace(cuda=cuda, float16=np.float16, ones=lambda *shape, device, dtype: np.ones(shape, dtype))
    monkeypatch.setitem(sys.modules, "torch", library)
    monkeypatch.setattr(ctypes.util, "find_library", lambda name: "libcuda.so.1")
    return library


def test_a_gpu_that_works_is_taken_unless_the_cpu_was_asked_for(torch):
    assert [torch_device(ModelSettings(device=device)) for device in ("auto", "cuda", "cpu")] == ["cuda", "cuda", "cpu"]


def test_a_gpu_without_kernels_is_not_taken(torch):
    def ones(*_, **__):
        raise RuntimeError(f"{NO_KERNELS}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")

    torch.ones = ones
    with pytest.raises(GpuUnusable, match=f"^{NO_KERNELS}$"):
        torch_device(ModelSettings())


def test_a_gpu_that_a_server_has_filled_is_not_taken(torch):
    torch.cuda.mem_get_info = lambda: (4e8, 24e9)
    with pytest.raises(GpuUnusable, match=r"only 0\.4 GB"):
        torch_device(ModelSettings())


def test_a_driver_with_no_gpu_is_a_fault_only_where_one_was_asked_for(torch):
    torch.cuda.is_available, torch.cuda.device_count = lambda: False, lambda: 0
    assert torch_device(ModelSettings()) == "cpu"
    with pytest.raises(GpuUnusable, match="no CUDA device"):
        torch_device(ModelSettings(device="cuda"))


async def test_with_auto_the_model_runs_on_the_cpu_and_the_log_says_why(tmp_path):
    (tmp_path / "old-gpu").touch()
    with capture_logs() as logs, LocalWorkers(ModelSettings(cache=tmp_path), loader=load_puppet) as workers:
        assert await Models(workers).embed_images(["gate"]) == [("gate", 1)]
    warnings = [(line["model"], line["cause"]) for line in logs if "runs on the CPU" in line["event"]]
    assert warnings == [("image_text", "no kernel image is available")]


async def test_with_cuda_it_is_an_error_that_names_the_cause(tmp_path):
    (tmp_path / "old-gpu").touch()
    with (
        LocalWorkers(ModelSettings(cache=tmp_path, device="cuda"), loader=load_puppet) as workers,
        pytest.raises(ModelUnavailable, match=r"^models\.device: .* no kernel image .* Use auto or cpu"),
    ):
        await Models(workers).embed_images(["gate"])
