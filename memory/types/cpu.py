"""LanceDB's x86 build needs AVX2. Without it the import ends the process with "Illegal instruction", and no more."""

import platform
import signal
import subprocess
import sys
from pathlib import Path

from framelore.config.errors import FrameloreError

CPU_INFO = Path("/proc/cpuinfo")
# Its build for older CPUs lags behind. One from before 0.42 can't compact so that deleted bytes are gone.
TRIAL = "from lancedb.table import CompactionOptions"
CURE = 'pip uninstall lancedb lancedb-compat && pip install "lancedb-compat>=0.42"'


def require_supported_cpu() -> None:
    """It blocks. On a CPU without AVX2 it tries the installed build in a process of its own."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64") or "avx2" in CPU_INFO.read_text().split():
        return
    if code := subprocess.run([sys.executable, "-P", "-c", TRIAL], capture_output=True).returncode:
        fault = "needs it" if code == -signal.SIGILL else "is too old, or damaged"
        raise FrameloreError(
            f"This CPU has no AVX2, and the installed build of LanceDB {fault}. In a virtual machine, set the CPU type "
            f"to `host`. Otherwise take its build for older CPUs: `{CURE}`, or build it from source."
        )
