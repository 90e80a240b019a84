"""Takes jobs from a lane's queue and runs them on one worker."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, Protocol

import structlog

from framelore.config.models import ModelSettings
from framelore.models.adapters.registry import Loader, load_in_worker
from framelore.models.client import LOAD_ONLY, ModelError, ModelHung, ModelUnavailable, WorkerLost
from framelore.models.parts import ModelPart
from framelore.models.workers.batching import can_batch, join, size_of, split
from framelore.models.workers.queue import Job, Lane
from framelore.models.workers.timeouts import AdaptiveTimeout, Timeouts

log = structlog.get_logger()

OnCall = Callable[[str, float], None]
"""Gets each call's skill and seconds, on another thread."""


class Worker(AbstractContextManager[Any], Protocol):
    """A process here, or an actor in a cluster. See WorkerProcess."""

    def wait_until_ready(self) -> None:
        """Raises WorkerLost where it will never be."""

    def holds(self, name: str) -> bool: ...

    def load(self, name: str, loader: Callable[..., object], arguments: tuple[Any, ...]) -> int: ...

    def call(self, name: str, method: str, arguments: tuple[Any, ...], seconds: float) -> Any: ...


@dataclass(frozen=True)
class DispatchOptions:
    settings: ModelSettings
    loader: Loader
    timeouts: Timeouts
    on_call: OnCall | None


class Dispatcher(threading.Thread):
    """It lives as long as its worker is wanted, since a child process ends with the thread that started it."""

    def __init__(self, lane: Lane, worker: Worker, options: DispatchOptions) -> None:
        super().__init__(name=lane.name, daemon=True)
        self._lane = lane
        self._worker = worker
        self._options = options
        self._timeout = AdaptiveTimeout(options.timeouts)
        self._batch_sizes: dict[ModelPart, int] = {}

    def run(self) -> None:
        with self._worker, suppress(WorkerLost):
            self._worker.wait_until_ready()
            job = None
            while job := self._lane.take(self, job):
                try:
                    self._serve(job)
                except WorkerLost:
                    self._lane.leave(self)
                    self._worker.wait_until_ready()

    def _serve(self, job: Job) -> None:
        try:
            held = self._worker.holds(job.part)
        except WorkerLost:
            # It was lost while idle, so this job did not cause that.
            self._lane.put_back(job)
            raise
        jobs = [job]
        try:
            if not (held or self._load(job.part)):
                self._lane.put_back(job)
                return
            if can_batch(job.call) and not job.alone:
                jobs += self._lane.take_more(job, self._batch_sizes.get(job.part, 1))
            results = [None] if job.call.method == LOAD_ONLY else self._call(jobs)
        except Exception as error:
            self._retry_or_fail(jobs, error)
            if isinstance(error, WorkerLost):
                raise
        else:
            for each, result in zip(jobs, results, strict=True):
                each.result.set_result(result)

    def _load(self, part: ModelPart) -> bool:
        """False where it can't be loaded here, and another worker may be able to."""
        if cause := self._lane.load_failure(self, part):
            raise ModelUnavailable(cause)
        began = time.monotonic()
        try:
            loaded = load_in_worker(self._worker.load, part, self._options.settings, self._options.loader)
        except WorkerLost:
            raise
        except ModelError as error:
            self._lane.record_load_failure(self, part, str(error))
            if self._lane.can_load(part, besides=self):
                return False
            raise ModelUnavailable(str(error)) from None
        self._batch_sizes[part] = loaded.batch_size
        log.debug("model loaded", model=part, seconds=round(time.monotonic() - began, 1))
        return True

    def _call(self, jobs: list[Job]) -> list[Any]:
        part, calls = jobs[0].part, [job.call for job in jobs]
        images, began = sum(map(size_of, calls)), time.monotonic()
        try:
            result = self._worker.call(part, *join(calls), self._timeout.limit(part, images))
        except ModelHung:
            self._timeout.back_off(part, images)
            raise
        seconds = time.monotonic() - began
        self._timeout.record(part, images, seconds)
        if on_call := self._options.on_call:
            for call in calls:
                on_call(call.skill, seconds / len(calls))
        return split(calls, result)

    def _retry_or_fail(self, jobs: list[Job], error: Exception) -> None:
        """One bad image must not fail the rest of its batch, nor a lost worker its call. Each is retried."""
        lost = isinstance(error, WorkerLost)
        for job in reversed(jobs):
            if len(jobs) > 1 or (lost and not job.lost):
                job.alone, job.lost = True, lost and len(jobs) == 1
                self._lane.put_back(job)
            else:
                job.fail(ModelError(str(error)) if lost else error)
