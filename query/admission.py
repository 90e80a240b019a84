"""Admission control: live questions queue for each workload, and one that would miss its deadline is refused."""

import asyncio
import math
from collections import deque
from dataclasses import dataclass, replace
from statistics import median_high

from framelore.models.chat import Deadline, Limits

MARGIN = 1.5
"""A question starts only with time for this many median service times. More refuses some that would have finished."""
ADMITTED_WAIT_SHARE = 0.85
"""A question is queued only if its expected wait is within this share of its longest, so few time out in the queue."""


class Overloaded(Exception):
    """The question is fine, and others have the time that it needs."""

    def __init__(self, seconds: float) -> None:
        super().__init__("Too many questions are open to answer this one in time.")
        self.seconds = max(1, math.ceil(seconds))
        """Until those ahead of it are done."""


@dataclass(frozen=True)
class Workload:
    name: str
    concurrency: int
    """Questions at once. Where they share a worker, more only makes each one later."""
    initial_seconds: float
    """The service time that is assumed until some have been measured."""
    reserved_share: float
    """Of a deadline: the least that must be left at the start. More for work whose time varies more."""


PLANNING = Workload("planning", 4, 0.1, 0.4)
MEASURING = Workload("measuring", 4, 0.1, 0.2)
LISTENING = Workload("listening", 2, 3, 0.5)
LOOKING = Workload("looking", 2, 3, 0.5)


def on_server(workload: Workload, limits: Limits | None) -> Workload:
    """A model server, where there is one, has a queue of its own, and may take more at once."""
    if not limits:
        return workload
    return replace(workload, name=f"served {workload.name}", concurrency=max(workload.concurrency, limits.parallel))


class AdmissionQueue:
    """First come, first served. It estimates the service time on this machine, under its present load."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._running = 0
        self._waiting: dict[asyncio.Future[bool], Deadline] = {}
        # The first questions may load a model, so it takes more than those to move the median.
        self._service_times = deque(
            [workload.initial_seconds] * (2 * workload.concurrency - 1), maxlen=4 * workload.concurrency + 1
        )
        self.median_seconds = workload.initial_seconds

    async def enter(self, deadline: Deadline) -> None:
        if self._running < self._workload.concurrency:
            self._running += 1
            return
        loop = asyncio.get_running_loop()
        max_wait = self._latest_start(deadline) - loop.time()
        if self._wait_behind(len(self._waiting)) > ADMITTED_WAIT_SHARE * max_wait:
            raise self._overloaded()
        slot: asyncio.Future[bool] = loop.create_future()
        self._waiting[slot] = deadline
        try:
            await asyncio.wait([slot], timeout=max_wait)
        except asyncio.CancelledError:
            if slot.done() and slot.result():
                self.leave(None)
            raise
        finally:
            self._waiting.pop(slot, None)
        if not (slot.done() and slot.result()):
            raise self._overloaded()

    def leave(self, seconds: float | None) -> None:
        """Passes the slot on, and refuses at once those that can no longer get one in time."""
        if seconds is not None:
            self._service_times.append(seconds)
            self.median_seconds = median_high(self._service_times)
        self._running -= 1
        now, ahead = asyncio.get_running_loop().time(), 0
        for slot, deadline in list(self._waiting.items()):
            is_free = self._running < self._workload.concurrency
            in_time = now + (0 if is_free else self._wait_behind(ahead)) <= self._latest_start(deadline)
            if in_time and not is_free:
                ahead += 1
                continue
            self._running += in_time
            del self._waiting[slot]
            slot.set_result(in_time)

    def _wait_behind(self, others: int) -> float:
        return (others + 1) / self._workload.concurrency * self.median_seconds

    def _latest_start(self, deadline: Deadline) -> float:
        return deadline.at(1) - max(self._workload.reserved_share * deadline.seconds, MARGIN * self.median_seconds)

    def _overloaded(self) -> Overloaded:
        return Overloaded(
            self._wait_behind(len(self._waiting)) + self.median_seconds * (1 - 1 / self._workload.concurrency)
        )


class Ticket:
    """One question's slot, in one queue at a time. A question with no deadline needs none."""

    def __init__(self, queues: dict[Workload, AdmissionQueue] | None = None, deadline: Deadline | None = None) -> None:
        self._queues = {} if queues is None else queues
        self._deadline = deadline
        self._workload: Workload | None = None
        self._since = 0.0

    async def acquire(self, workload: Workload) -> None:
        """Releases the slot that it holds in another queue. Raises Overloaded."""
        if self._deadline is None or workload == self._workload:
            return
        self.release()
        await self._queues.setdefault(workload, AdmissionQueue(workload)).enter(self._deadline)
        self._workload, self._since = workload, asyncio.get_running_loop().time()

    def release(self, finished: bool = True) -> None:
        if self._workload:
            queue, seconds = self._queues[self._workload], asyncio.get_running_loop().time() - self._since
            self._workload = None
            # Work that was cancelled gives only a lower bound on the service time.
            queue.leave(seconds if finished or seconds > queue.median_seconds else None)
