"""LanceDB's x86 build needs AVX2. Without it the import ends the process with "Illegal instruction", and no more."""

import platform
from importlib.metadata import distributions

import pyarrow as pa

from framelore.config.errors import FrameloreError

BELOW_AVX2 = ("none", "sse4_2", "avx")


def require_supported_cpu() -> None:
    lacks_avx2 = platform.machine() == "x86_64" and pa.runtime_info().detected_simd_level in BELOW_AVX2
    if lacks_avx2 and not any(distributions(name="lancedb-compat")):
        raise FrameloreError(
            "This CPU has no AVX2, which the store's library needs. In a virtual machine, set the CPU type to `host`. "
            "Otherwise take its build for older CPUs: `pip uninstall lancedb && pip install lancedb-compat`."
        )
