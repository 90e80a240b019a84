"""A network that OpenVINO runs."""

import ctypes
import json
import math
import mmap
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.client import ModelUnavailable
from framelore.models.runtime.kept_graph import NETWORK, WEIGHTS, KeptGraph

FACTS = "facts.json"
RELEASE_SECONDS = 0.5
"""How often the pages of a weights file are released. OpenVINO copies most weights into its own layout, at first use
and again for some shapes of input, which would double the memory. A page that it still needs is mapped again."""


class OpenVinoNetwork:
    def __init__(self, settings: ModelSettings, folder: Path, on_gpu: bool, float32: bool = False) -> None:
        import openvino

        self.metadata: dict[str, Any] = json.loads((folder / FACTS).read_text(encoding="utf-8"))
        self.identity = folder.name
        core = openvino.Core()
        self._graph = None if on_gpu else KeptGraph(core, folder, _cpu_options(settings.threads, float32))
        compiled = self._graph.load() if self._graph else _compile_for_gpu(core, folder)
        self._request = compiled.create_infer_request()
        self._weights = (folder / WEIGHTS).resolve()
        self._released_at = -math.inf

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        outputs = self._request.infer(inputs, share_inputs=True).to_tuple()
        if self._graph:
            self._graph.keep(inputs, outputs)
        if time.monotonic() - self._released_at > RELEASE_SECONDS:
            _release_pages(self._weights)
            self._released_at = time.monotonic()
        return list(outputs)


def check_loads(folder: Path) -> None:
    import openvino

    json.loads((folder / FACTS).read_text(encoding="utf-8"))
    weights = openvino.Tensor(np.fromfile(folder / WEIGHTS, np.uint8), shared_memory=True)
    openvino.Core().read_model((folder / NETWORK).read_bytes(), weights)


def _cpu_options(threads: int | None, float32: bool) -> dict[str, Any]:
    # A pinned thread can't move off a core that another worker is using.
    options = {"ENABLE_CPU_PINNING": False, "INFERENCE_NUM_THREADS": threads or 0}
    return {**options, "INFERENCE_PRECISION_HINT": "f32"} if float32 else options


def _compile_for_gpu(core: Any, folder: Path) -> Any:
    if not any(device.startswith("GPU") for device in core.available_devices):
        raise ModelUnavailable(
            "models.device: OpenVINO finds no Intel GPU. It needs intel-opencl-icd and access to /dev/dri, or use auto."
        )
    # With the cache, later starts compile no kernels.
    return core.compile_model(core.read_model(folder / NETWORK), "GPU", {"CACHE_DIR": str(folder / "gpu")})


def _release_pages(file: Path) -> None:
    """OpenVINO maps the file read-only, and only Linux tells where."""
    ending = b" " + os.fsencode(file)
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            if line.endswith(ending):
                start, end = (int(address, 16) for address in line.split()[0].split(b"-"))
                ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
