"""OpenVINO's compiled graph for this CPU, kept beside a conversion. Compiling is most of a network's load."""

import hashlib
import io
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framelore.models.runtime.cache import is_intact, made_once

NETWORK, WEIGHTS, GRAPH = "network.xml", "network.bin", "graph.blob"
SMALL_BYTES = 100_000
"""A smaller constant is copied into the graph. Compiling rewrites many, which would be read back as they were."""


class KeptGraph:
    """It holds no copy of the weights. Where it can't be kept, as in a read-only cache, that only costs time."""

    def __init__(self, core: Any, folder: Path, options: dict[str, Any]) -> None:
        import openvino

        self._core, self._folder, self._options = core, folder, {**options, "CACHE_MODE": "OPTIMIZE_SIZE"}
        # Machines may share a cache, and a graph holds the choices that were made for one's instructions and cores.
        cpu = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
        setup = openvino.get_version(), cpu, os.cpu_count(), os.environ.get("ONEDNN_MAX_CPU_ISA"), options
        self._kept = folder / "cpu" / hashlib.sha256(repr(setup).encode()).hexdigest()[:12]
        self._unkept: Any = None

    def load(self) -> Any:
        """The compiled model."""
        if is_settled := is_intact(self._kept):
            with suppress(OSError, RuntimeError):
                return self._read((self._kept / GRAPH).read_bytes())
        model = self._core.read_model(self._folder / NETWORK)
        for node in model.get_ops():
            if node.get_type_name() == "Constant" and node.get_byte_size() < SMALL_BYTES:
                for key in [key for key in node.rt_info if key.startswith("WeightlessCache")]:
                    del node.rt_info[key]
        compiled = self._core.compile_model(model, "CPU", self._options)
        self._unkept = None if is_settled else compiled
        return compiled

    def keep(self, inputs: Sequence[NDArray[Any]], outputs: Sequence[NDArray[Any]]) -> None:
        """Give it each call. The first is repeated on the graph as it reads back, since some come back with wrong
        weights and no error. Such a one leaves its folder empty, and is compiled at each load."""
        compiled, self._unkept = self._unkept, None
        if compiled is None:
            return
        with suppress(OSError), made_once(self._kept) as draft, suppress(RuntimeError):
            if draft:
                graph = compiled.export_model().getvalue()
                if all(map(np.array_equal, self._read(graph)(inputs).to_tuple(), outputs)):
                    (draft / GRAPH).write_bytes(graph)

    def _read(self, graph: bytes) -> Any:
        options = {**self._options, "WEIGHTS_PATH": str(self._folder / WEIGHTS)}
        return self._core.import_model(io.BytesIO(graph), "CPU", options)
