"""Runs model calls in processes on this machine."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import structlog

from framelore.config.models import ModelSettings
from framelore.models.adapters.registry import load_model
from framelore.models.client import LOAD_ONLY, Call, ModelError, Priority, ResultT
from framelore.models.parts import ModelPart, parts_of, skill_of
from framelore.models.runtime.fetched import is_fetched
from framelore.models.runtime.process import WorkerProcess
from framelore.models.skills import Skill
from framelore.models.workers.dispatcher import Dispatcher, DispatchOptions, Loader, OnCall
from framelore.models.workers.prefetch import Prefetcher
from framelore.models.workers.queue import LANE_OF, LANES, NICENESS, NOT_RUNNING, Dropped, Job, Lane
from framelore.models.workers.timeouts import DEFAULT_TIMEOUTS, Timeouts

log = structlog.get_logger()


class Pool(ABC):
    """Workers as a context manager that any event loop can use. Models load on first use."""

    def __init__(self, on_drop: Callable[[], None] | None) -> None:
        self._on_drop = on_drop
        self._loaded: set[ModelPart] = set()
        self._first_calls: set[Job] = set()

    @abstractmethod
    def __enter__(self) -> Self: ...

    @abstractmethod
    def __exit__(self, *_: object) -> None: ...

    @abstractmethod
    def _submit(self, job: Job) -> None:
        """It must not block. Cancelling the job's result removes it from its queue."""

    async def run(self, call: Call[ResultT]) -> ResultT:
        return await self._wait_for(Job(call))

    async def load(self, skills: Iterable[Skill], priority: Priority = Priority.MEMORY) -> None:
        """Load ahead of the first call. Raises ModelUnavailable."""
        jobs = [Job(Call(part, LOAD_ONLY, (), priority, "")) for skill in skills for part in parts_of(skill)]
        await asyncio.gather(*map(self._wait_for, jobs))

    async def unfetched(self, parts: Iterable[ModelPart]) -> list[ModelPart]:
        """Those whose first load would download them, as far as this machine can tell."""
        return []

    def starting(self) -> list[Skill]:
        """The models whose first call is under way, which may download them. It goes on if its caller gives up."""
        return sorted({job.call.skill for job in self._first_calls.copy() if job.result.running()})

    async def fetch_ahead(self, parts: Iterable[ModelPart]) -> None:
        """Begin to fetch those that are `unfetched`, in this order. A failure is left to the call that needs one."""
        return

    async def cold(self, parts: Sequence[ModelPart]) -> list[ModelPart]:
        """Those that were never loaded, or whose worker has died."""
        return [part for part in parts if not (part in self._loaded and await self._still_holds(part))]

    async def _still_holds(self, part: ModelPart) -> bool:
        """Only the worker knows. One that has restarted loads the model on being asked."""
        try:
            await self._wait_for(Job(Call(part, LOAD_ONLY, (), Priority.QUESTION, "")))
        except ModelError:
            self._loaded.discard(part)
        return part in self._loaded

    async def _wait_for(self, job: Job) -> Any:
        self._submit(job)
        if job.part not in self._loaded:
            self._first_calls.add(job)
            job.result.add_done_callback(lambda _: self._first_calls.discard(job))
        try:
            result = await asyncio.wrap_future(job.result)
        except Dropped:
            log.warning("model call dropped", model=job.part)
            if self._on_drop:
                self._on_drop()
            raise
        self._loaded.add(job.part)
        return result


class LocalWorkers(Pool):
    """One process for each lane, started on first use."""

    def __init__(
        self,
        settings: ModelSettings,
        on_call: OnCall | None = None,
        *,
        on_drop: Callable[[], None] | None = None,
        loader: Loader = load_model,
        timeouts: Timeouts = DEFAULT_TIMEOUTS,
    ) -> None:
        super().__init__(on_drop)
        self._settings = settings
        self._loader = loader
        self._prefetcher = Prefetcher(settings)
        options = DispatchOptions(settings, loader, timeouts, on_call)
        self._lanes = {name: Lane(name, timeouts) for name in LANES}
        self._processes = {name: WorkerProcess(NICENESS[name], settings.threads) for name in LANES}
        self._dispatchers = {name: Dispatcher(self._lanes[name], self._processes[name], options) for name in LANES}

    def __enter__(self) -> Self:
        for dispatcher in self._dispatchers.values():
            dispatcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        for name in LANES:
            self._lanes[name].close()
            self._processes[name].end()
        self._prefetcher.close()
        for dispatcher in self._dispatchers.values():
            dispatcher.join()

    async def unfetched(self, parts: Iterable[ModelPart]) -> list[ModelPart]:
        unloaded = [part for part in parts if part not in self._loaded]
        return await asyncio.to_thread(lambda: list(filter(self._is_unfetched, unloaded))) if unloaded else []

    async def fetch_ahead(self, parts: Iterable[ModelPart]) -> None:
        for part in await self.unfetched(parts):
            self._prefetcher.fetch(skill_of(part))

    def _is_unfetched(self, part: ModelPart) -> bool:
        return self._loader is load_model and not is_fetched(skill_of(part), self._settings)

    async def _still_holds(self, part: ModelPart) -> bool:
        return self._processes[LANE_OF[part]].seems_to_hold(part)

    def _submit(self, job: Job) -> None:
        name = LANE_OF[job.part]
        if not self._dispatchers[name].is_alive():
            raise ModelError(NOT_RUNNING)
        self._lanes[name].add(job)
