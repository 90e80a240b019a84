"""The calls that wait for one kind of worker, of which there may be several, and the order in which they run."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from framelore.config.cluster import LaneName
from framelore.models.client import Call, ModelError, ModelUnavailable, Priority
from framelore.models.parts import ModelPart
from framelore.models.workers.batching import size_of
from framelore.models.workers.timeouts import Timeouts

MAX_REPLAY_SKIPS = 10
"""Against starvation: how many calls may overtake a replay's. Fewer takes more from busy live streams."""

ItemT = TypeVar("ItemT")

LANES: dict[LaneName, tuple[ModelPart, ...]] = {
    "speech": ("speech", "voices"),
    "sight": ("detector", "image_text", "appearance", "screen_text"),
    "text": ("parser", "sentences", "phrases", "reranker", "reader"),
    "reasoning": ("reasoner",),
    "slow": ("vision", "chat"),
}
"""The models of each kind of worker. A call can't be preempted, so those for questions are apart from slow ones."""
LANE_OF: dict[ModelPart, LaneName] = {part: name for name, parts in LANES.items() for part in parts}
NICENESS: dict[LaneName, int] = {"speech": 0, "text": 0, "reasoning": 0, "sight": 3, "slow": 12}
"""The first three work in short bursts that a question waits for, so they get twice sight's share of a contested core.
Captions get an eighth of sight's. More makes alerts late; less starves the questions that need a look."""
FOLLOW_UP_SECONDS = 0.1
"""After a call about an arrival, a worker stays free this long for the next. Else a whole other call comes between."""
NOT_RUNNING = "The model workers are not running."


class FairQueue(Generic[ItemT]):
    """A bounded queue: the highest priority first, its owners round-robin, and each owner's items in order."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._waiting: dict[Priority, dict[str, deque[ItemT]]] = {priority: {} for priority in Priority}
        self._replay_skips = 0
        self.dropped = 0

    def __len__(self) -> int:
        return sum(len(items) for owners in self._waiting.values() for items in owners.values())

    def add(self, item: ItemT, priority: Priority, owner: str) -> ItemT | None:
        """When full, drop and return the newest item of the busiest owner of the lowest priority."""
        self._waiting[priority].setdefault(owner, deque()).append(item)
        # A replay needs no bound here: it waits for its results before it asks for more.
        if len(self) - sum(map(len, self._waiting[Priority.REPLAY].values())) <= self._capacity:
            return None
        lowest = max(priority for priority, owners in self._waiting.items() if owners and priority != Priority.REPLAY)
        busiest, items = max(self._waiting[lowest].items(), key=lambda entry: len(entry[1]))
        dropped = items[-1]
        self.remove(dropped, lowest, busiest)
        self.dropped += 1
        return dropped

    def remove(self, item: ItemT, priority: Priority, owner: str) -> None:
        """Do nothing where it no longer waits."""
        owners = self._waiting[priority]
        if item in owners.get(owner, ()):
            owners[owner].remove(item)
            if not owners[owner]:
                del owners[owner]

    def put_back(self, item: ItemT, priority: Priority, owner: str) -> None:
        """Requeue it at the front, whatever the capacity."""
        items = self._waiting[priority].pop(owner, deque())
        items.appendleft(item)
        self._waiting[priority] = {owner: items, **self._waiting[priority]}

    def take(self, wanted: Callable[[ItemT], bool] = lambda _: True) -> ItemT | None:
        """The next of those that are wanted. It costs its owner a turn."""
        ahead = (Priority.QUESTION, Priority.REPLAY) if self._replay_skips >= MAX_REPLAY_SKIPS else ()
        for priority in dict.fromkeys([*ahead, *Priority]):
            owners = self._waiting[priority]
            for owner, items in owners.items():
                for item in filter(wanted, items):
                    items.remove(item)
                    del owners[owner]
                    if items:
                        owners[owner] = items
                    skips_replay = priority != Priority.REPLAY and self._waiting[Priority.REPLAY]
                    self._replay_skips = self._replay_skips + 1 if skips_replay else 0
                    return item
        return None


class Dropped(ModelError):
    """The call was dropped from a full queue."""


@dataclass(eq=False)
class Job:
    call: Call
    result: Future[Any] = field(default_factory=Future)
    alone: bool = False
    """It was in a batch that failed."""
    lost: bool = False
    """A worker was lost under it. If it is the cause, it must not go on to bring down all the rest."""

    @property
    def part(self) -> ModelPart:
        return self.call.part

    def begin(self) -> bool:
        """Whether anyone still waits for it."""
        return self.result.running() or self.result.set_running_or_notify_cancel()

    def fail(self, error: Exception) -> None:
        if self.begin():
            self.result.set_exception(error)


class Lane:
    """The thread-safe job queue of one kind of worker. A `consumer` identifies one worker."""

    def __init__(self, name: LaneName, timeouts: Timeouts) -> None:
        self.name = name
        self.closed = False
        self._timeouts = timeouts
        self._queue = FairQueue[Job](timeouts.waiting_calls)
        self._changed = threading.Condition()
        self._consumers: set[object] = set()
        self._no_workers_since = time.monotonic()
        self._load_failures: dict[tuple[object, ModelPart], tuple[float, str]] = {}

    def add(self, job: Job) -> None:
        """Where there is no room, a call is dropped, perhaps this one."""
        with self._changed:
            if self.closed:
                raise ModelError(NOT_RUNNING)
            dropped = self._queue.add(job, job.call.priority, job.call.owner)
            self._changed.notify_all()
        job.result.add_done_callback(lambda _: self._remove_cancelled(job))
        if dropped:
            dropped.fail(Dropped(f"Too many calls are waiting for the {dropped.part} model."))

    def put_back(self, job: Job) -> None:
        with self._changed:
            if not self.closed:
                self._queue.put_back(job, job.call.priority, job.call.owner)
                self._changed.notify_all()
                return
        job.fail(ModelError(NOT_RUNNING))

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()
        self._fail_all(ModelError(NOT_RUNNING))

    def take(self, consumer: object, last: Job | None = None) -> Job | None:
        """Wait for the job that follows its `last`. None once the lane is closed."""
        arrival = last.call if last and last.call.priority == Priority.ARRIVAL else None
        held_until = time.monotonic() + FOLLOW_UP_SECONDS

        def suits(job: Job) -> bool:
            # Where no worker can load the model, any takes the job, to fail it.
            return not self.load_failure(consumer, job.part) or not self.can_load(job.part)

        def follows(job: Job) -> bool:
            is_own = arrival is not None and job.call.owner == arrival.owner
            return suits(job) and job.call.priority <= (Priority.TRACKING if is_own else Priority.ARRIVAL)

        with self._changed:
            self._consumers.add(consumer)
            while not self.closed:
                held = max(held_until - time.monotonic(), 0) if arrival else 0
                if job := self._take(follows if held else suits):
                    return job
                self._changed.wait(held or None)
        return None

    def take_more(self, first: Job, batch_size: int) -> list[Job]:
        """Those that are waiting now and fit in a batch with it, in the order of their turns."""
        more: list[Job] = []
        room, kind = batch_size - size_of(first.call), (first.part, first.call.method)

        def fits(job: Job) -> bool:
            return (job.part, job.call.method) == kind and not job.alone and size_of(job.call) <= room

        with self._changed:
            while room > 0 and (job := self._take(fits)):
                more.append(job)
                room -= size_of(job.call)
        return more

    def leave(self, consumer: object) -> None:
        """Its worker is unavailable, until its next `take`."""
        with self._changed:
            if consumer in self._consumers:
                self._consumers.remove(consumer)
                self._no_workers_since = time.monotonic()
                self._changed.notify_all()

    def fail_if_no_workers(self, cause: str) -> None:
        """Fail the queued jobs, where there has been no worker for too long."""
        if not self._consumers and time.monotonic() - self._no_workers_since > self._timeouts.placement_seconds:
            self._fail_all(ModelUnavailable(cause))

    def record_load_failure(self, consumer: object, part: ModelPart, cause: str) -> None:
        """Its worker can't load that model, and is not asked again for a while."""
        with self._changed:
            self._load_failures[consumer, part] = (time.monotonic() + self._timeouts.retry_load_seconds, cause)
            self._changed.notify_all()

    def load_failure(self, consumer: object, part: ModelPart) -> str | None:
        until, cause = self._load_failures.get((consumer, part), (0, ""))
        return cause if time.monotonic() < until else None

    def can_load(self, part: ModelPart, besides: object = None) -> bool:
        with self._changed:
            return any(
                consumer is not besides and not self.load_failure(consumer, part) for consumer in self._consumers
            )

    def _take(self, wanted: Callable[[Job], bool]) -> Job | None:
        while (job := self._queue.take(wanted)) and not job.begin():
            pass
        return job

    def _remove_cancelled(self, job: Job) -> None:
        if job.result.cancelled():
            with self._changed:
                self._queue.remove(job, job.call.priority, job.call.owner)

    def _fail_all(self, error: ModelError) -> None:
        with self._changed:
            jobs = list(iter(self._queue.take, None))
        for job in jobs:
            job.fail(type(error)(*error.args))
