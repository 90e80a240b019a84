"""The CPU, the disk and the embedded models."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import get_args

from pydantic import ByteSize

from framelore.config.errors import FrameloreError
from framelore.config.settings import Settings
from framelore.daemon.cli.doctor.capacity import check_capacity, usable_cores
from framelore.daemon.cli.doctor.finding import Finding
from framelore.daemon.cli.doctor.timing import TRIALS, Work, time_call, time_frame
from framelore.memory.store.folder import read_manifest
from framelore.memory.types.cpu import require_supported_cpu
from framelore.models.adapters.registry import load_in_worker
from framelore.models.parts import parts_of
from framelore.models.runtime.cache import memory_bytes
from framelore.models.runtime.fetched import is_fetched
from framelore.models.runtime.process import WorkerProcess
from framelore.models.skills import Skill

LEAST_FREE_BYTES = 1_000_000_000


def check_cpu() -> list[Finding]:
    try:
        require_supported_cpu()
    except FrameloreError as error:
        return [Finding("cpu", "failed", str(error))]
    return []


def check_disk(settings: Settings, streams: list[str]) -> Finding:
    """It blocks, and leaves the folder as it is."""
    data = settings.data.absolute()
    nearest = next(path for path in (data, *data.parents) if path.exists())
    try:
        if nearest == data:
            read_manifest(data)
        tempfile.TemporaryFile(dir=nearest).close()
        free = shutil.disk_usage(nearest).free
        held = {name: sum(file.stat().st_size for file in data.glob(f"clips/{name}/*-*.ts")) for name in streams}
    except FrameloreError as error:
        return Finding("disk", "failed", str(error))
    except OSError as error:
        return Finding("disk", "failed", f"{nearest} can't be written to: {error.strerror}. Give another --data.")
    growth = sum(max(0, settings.stream(name).clips.max_bytes - held[name]) for name in streams)
    found = f"{_size(free)} are free for {data}"
    if free < LEAST_FREE_BYTES:
        return Finding("disk", "failed", f"Only {found}. Free some space, or give another --data.")
    if growth > free - LEAST_FREE_BYTES:
        return Finding("disk", "warning", f"{found}, and clips may take {_size(growth)} more. Lower clips.max_bytes.")
    return Finding("disk", "ok", f"{found}.")


def check_models(settings: Settings, streams: list[str]) -> Iterator[Finding]:
    """Loads and times each one that is here, in a process of its own. It blocks, and downloads nothing."""
    seconds: dict[Work, float] = {"frame": time_frame()}
    for skill in get_args(Skill):
        if skill == "chat":
            continue
        check, name = f"models.{skill}", getattr(settings.models, skill, "The built-in model")
        if not is_fetched(skill, settings.models):
            yield Finding(check, "warning", f"{name} is not a folder, and is not downloaded. Run `framelore models`.")
            continue
        try:
            with WorkerProcess(threads=settings.models.threads) as worker:
                faults = [load_in_worker(worker.load, part, settings.models).gpu_fault for part in parts_of(skill)]
                if skill in TRIALS:
                    seconds[skill] = time_call(worker, skill)
            if fault := next(filter(None, faults), None):
                yield Finding(check, "warning", f"{name} runs on the CPU, since the GPU can't be used: {fault}.")
            else:
                yield Finding(check, "ok", f"{name} loads.")
        except FrameloreError as error:
            yield Finding(
                check, "failed", f"{error} Check the setting, or delete the model's files and fetch it again."
            )
    yield from check_capacity(settings, streams, seconds, usable_cores(), memory_bytes())


def _size(count: int) -> str:
    return ByteSize(count).human_readable(decimal=True, separator=" ")
