"""Runs model calls in processes on this machine."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Self

import structlog

from framelore.config.models import ModelSettings
from framelore.models.calls import Call, ModelError, ModelUnavailable, Priority
from framelore.models.loaders import Part, load_model, part_for, parts_of
from framelore.models.process import WorkerProcess
from framelore.models.skills import Skill
from framelore.models.turns import Turns

log = structlog.get_logger()

LANES: dict[str, tuple[Part, ...]] = {
    "speech": ("speech",),
    "sight": ("detector", "image_text", "appearance", "screen_text"),
    "text": ("parser", "sentences", "phrases", "reranker", "reader"),
    "reasoning": ("reasoner",),
    "slow": ("vision", "chat"),
}
"""One process each. A call can't be interrupted, so what a question needs is kept apart from long calls."""
NICENESS = {"speech": 0, "text": 0, "reasoning": 0, "sight": 3, "slow": 12}
"""The first three work in short bursts that a question waits for, so they get twice sight's share of a contested core.
Captions get an eighth of sight's. More makes alerts late; less starves the questions that need a look."""


@dataclass(frozen=True)
class Patience:
    call_seconds: float = 300
    """A call that takes longer has hung. Shorter recovers sooner, and fails honest calls on a busy machine."""
    chat_seconds: float = 1800
    """The first chat call also downloads its model."""
    retry_load_seconds: float = 60
    """For this long after a failed load, calls to that model fail at once."""
    waiting_calls: int = 256
    """In each lane. A waiting call may hold a frame."""


@dataclass(eq=False)
class _Job:
    part: Part
    call: Call | None
    """None only loads the model."""
    result: Future[Any] = field(default_factory=Future)


class LocalWorkers:
    """A context manager that any event loop can use. Processes start and models load on first use."""

    def __init__(
        self,
        settings: ModelSettings,
        on_call: Callable[[str, float], None] | None = None,
        *,
        on_drop: Callable[[], None] | None = None,
        loader: Callable[[Part, ModelSettings], object] = load_model,
        patience: Patience = Patience(),
    ) -> None:
        """`on_call` gets each call's skill and seconds, on another thread."""
        self._on_drop = on_drop
        self._lanes = [_Lane(name, settings, on_call, loader, patience) for name in LANES]
        self._lane_of = {part: lane for lane in self._lanes for part in LANES[lane.name]}

    def __enter__(self) -> Self:
        for lane in self._lanes:
            lane.start()
        return self

    def __exit__(self, *_: object) -> None:
        for lane in self._lanes:
            lane.close()

    async def run(self, call: Call) -> Any:
        return await self._wait_for(_Job(part_for(call), call), call.priority, call.owner)

    async def load(self, skills: Iterable[Skill]) -> None:
        """Load ahead of the first call. Raises ModelUnavailable."""
        jobs = [_Job(part, None) for skill in skills for part in parts_of(skill)]
        await asyncio.gather(*(self._wait_for(job, Priority.MEMORY, "") for job in jobs))

    async def _wait_for(self, job: _Job, priority: Priority, owner: str) -> Any:
        lane = self._lane_of[job.part]
        if not lane.add(job, priority, owner) and self._on_drop:
            self._on_drop()
        try:
            return await asyncio.wrap_future(job.result)
        except asyncio.CancelledError:
            lane.withdraw(job, priority, owner)
            raise


class _Lane(threading.Thread):
    """Feeds one process from one queue."""

    def __init__(
        self,
        name: str,
        settings: ModelSettings,
        on_call: Callable[[str, float], None] | None,
        loader: Callable[[Part, ModelSettings], object],
        patience: Patience,
    ) -> None:
        super().__init__(name=name, daemon=True)
        self._settings, self._on_call, self._loader, self._patience = settings, on_call, loader, patience
        self._worker = WorkerProcess(NICENESS[name])
        self._turns = Turns[_Job](patience.waiting_calls)
        self._changed = threading.Condition()
        self._failed_loads: dict[Part, tuple[float, str]] = {}
        self._closed = False

    def add(self, job: _Job, priority: Priority, owner: str) -> bool:
        """Whether there was room. Otherwise a call, perhaps this one, is dropped."""
        with self._changed:
            if self._closed or not self.is_alive():
                raise ModelError("The model workers are not running.")
            dropped = self._turns.add(job, priority, owner)
            self._changed.notify()
        if dropped and dropped.result.set_running_or_notify_cancel():
            log.warning("model call dropped", model=dropped.part, dropped=self._turns.dropped)
            dropped.result.set_exception(ModelError(f"Too many calls are waiting for the {dropped.part} model."))
        return dropped is None

    def withdraw(self, job: _Job, priority: Priority, owner: str) -> None:
        with self._changed:
            self._turns.remove(job, priority, owner)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._worker.end()
        self.join()

    def run(self) -> None:
        with self._worker:
            while job := self._next():
                if job.result.set_running_or_notify_cancel():
                    try:
                        job.result.set_result(self._perform(job))
                    except Exception as error:
                        job.result.set_exception(error)

    def _next(self) -> _Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._turns)
            return self._turns.take() if self._turns else None

    def _perform(self, job: _Job) -> Any:
        if self._closed:
            raise ModelError("The model workers are not running.")
        if not self._worker.holds(job.part):
            self._load(job.part)
        if not job.call:
            return None
        began = time.monotonic()
        seconds = self._patience.chat_seconds if job.part == "chat" else self._patience.call_seconds
        result = self._worker.call(job.part, job.call.method, job.call.arguments, seconds)
        if self._on_call:
            self._on_call(job.call.skill, time.monotonic() - began)
        return result

    def _load(self, part: Part) -> None:
        began = time.monotonic()
        retry_at, cause = self._failed_loads.get(part, (began, ""))
        if began < retry_at:
            raise ModelUnavailable(cause)
        try:
            self._worker.load(part, self._loader, (part, self._settings))
        except ModelError as error:
            self._failed_loads[part] = (time.monotonic() + self._patience.retry_load_seconds, str(error))
            raise ModelUnavailable(str(error)) from None
        log.debug("model loaded", model=part, seconds=round(time.monotonic() - began, 1))
