"""A child process: how it is started, its libraries' environment, and how it exits with its parent.

It is a fresh interpreter and not `multiprocessing`'s, which would run the user's script a second time.
"""

import ctypes
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

QUIET_LIBRARIES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "TRANSFORMERS_VERBOSITY": "error",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONWARNINGS": "ignore",
    # Idle threads sleep. Spinning would take the cores from the other workers.
    "OMP_WAIT_POLICY": "PASSIVE",
    "OPENBLAS_NUM_THREADS": "1",
}
THREAD_POOLS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "RAYON_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
"""Read as a library loads. OpenVINO, ONNX Runtime and CTranslate2 read none, so their adapters tell them."""
OOM_SCORE_ADJUSTMENT = 800
"""Of 1000. When memory runs out, Linux kills a worker, which restarts, rather than the daemon, which records."""
PR_SET_PDEATHSIG = 1


def thread_caps(threads: int | None) -> dict[str, str]:
    return dict.fromkeys(THREAD_POOLS, str(threads)) if threads else {}


def decoder_threads(cap: int | None) -> int:
    """Half of the cores, for a model that decodes token by token. On two, a second thread costs a third more CPU."""
    half = max(1, (os.cpu_count() or 1) // 2)
    return min(cap or half, half)


def start_child(module: str, threads: int | None = None) -> tuple[subprocess.Popen[bytes], Connection]:
    """Run a module that calls `join_parent`. On Linux the child ends with the calling *thread*."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env={**QUIET_LIBRARIES, **os.environ, **thread_caps(threads), "PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,
        )
        return process, Connection(ours.detach())


def join_parent() -> Connection:
    # A service manager signals every process, and the parent still needs its models to finish cleanly.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if sys.platform == "linux":
        # That thread can't run while a native call holds the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    return Connection(int(sys.argv[1]))


def become_worker(niceness: int) -> None:
    """Before the first model loads."""
    os.nice(niceness)
    # Other systems lack the file, and some containers make it read-only.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text(str(OOM_SCORE_ADJUSTMENT))
    logging.disable(logging.WARNING)
    # OpenVINO and NNCF report their use unless this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


def _end_with_parent() -> None:
    """The parent holds the other end of stdin, which closes however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
