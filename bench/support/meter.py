"""What a process costs, with all the processes that it starts: CPU seconds, wall time and peak memory. Linux only."""

import os
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

import psutil

SAMPLE_SECONDS = 0.5
"""A shorter peak of memory may be missed. Each sample takes a few ms for each gigabyte."""


@dataclass(frozen=True)
class Cost:
    cpu: float
    """Seconds, user and system."""
    wall: float
    gigabytes: float
    """The peak of proportional set size: a page that several processes share counts once in all."""


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def cpu_seconds(process):
    """So far. A worker that has ended, or was killed, counts through the parent that waited for it."""
    total = 0.0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            times = member.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def gigabytes(process):
    total = 0
    for member in family(process):
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            total += member.memory_full_info().pss
    return total / 1e9


class Meter:
    """`with Meter(pid) as meter: …`, then `meter.cost` is what that process and its workers spent meanwhile."""

    def __init__(self, pid):
        self._process = psutil.Process(pid)
        self._stopped = threading.Event()
        self._sampler = threading.Thread(target=self._keep_sampling, daemon=True)
        self._peak = 0.0

    def __enter__(self):
        self._began = time.monotonic()
        self.cpu_before = self._cpu = cpu_seconds(self._process)
        self._sampler.start()
        return self

    def __exit__(self, *_):
        wall = time.monotonic() - self._began
        self._stopped.set()
        self._sampler.join()
        self._sample()
        self.cost = Cost(self._cpu - self.cpu_before, wall, self._peak)

    def _keep_sampling(self):
        while not self._stopped.wait(SAMPLE_SECONDS):
            self._sample()

    def _sample(self):
        self._cpu = max(self._cpu, cpu_seconds(self._process))
        self._peak = max(self._peak, gigabytes(self._process))


def run(command, env=None):
    """Run a command to its end, and return its cost and its output. `env` adds to the environment."""
    command = [str(part) for part in command]
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=os.environ | (env or {})
        )
        with process, Meter(process.pid) as meter:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(command)} failed with {process.returncode}:\n{errors.read()[-2000:]}")
        # The kernel's sum is exact, but leaves out a worker that nobody waited for. The samples have that one.
        cpu = max(usage.ru_utime + usage.ru_stime, meter.cpu_before + meter.cost.cpu)
        return Cost(cpu, meter.cost.wall, meter.cost.gigabytes), output.read()
