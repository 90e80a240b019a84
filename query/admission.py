"""Live questions take turns at each kind of work, and one that would not finish in time is refused."""

import asyncio
import math
from collections import deque
from dataclasses import dataclass, replace
from statistics import median_high

from framelore.models.chat import Deadline, Limits

MARGIN = 1.5
"""A question starts only with time for this many usual turns. More refuses some that would have finished."""
CAUTION = 0.85
"""The part of its longest wait that a newcomer is promised, so that few are refused after they have waited."""


class Overloaded(Exception):
    """The question is fine, and others have the time that it needs."""

    def __init__(self, seconds: float) -> None:
        super().__init__("Too many questions are open to answer this one in time.")
        self.seconds = max(1, math.ceil(seconds))
        """Until those ahead of it are done."""


@dataclass(frozen=True)
class Work:
    name: str
    width: int
    """Questions at once. Where they share a worker, more only makes each one later."""
    guess_seconds: float
    """For a turn, until some have been timed."""
    kept_share: float
    """Of a deadline: the least that must be left at the start. More for work whose time varies more."""


PLANNING = Work("planning", 4, 0.1, 0.4)
MEASURING = Work("measuring", 4, 0.1, 0.2)
LISTENING = Work("listening", 2, 3, 0.5)
LOOKING = Work("looking", 2, 3, 0.5)


def on_server(work: Work, limits: Limits | None) -> Work:
    """A model server, where there is one, has a line of its own, and may take more at once."""
    return replace(work, name=f"served {work.name}", width=max(work.width, limits.parallel)) if limits else work


class Line:
    """First come, first served. It learns how long a turn takes on this machine, under its present load."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._running = 0
        self._waiting: dict[asyncio.Future[bool], Deadline] = {}
        # The first turns may load a model, so it takes more than those to outvote the guess.
        self._turns = deque([work.guess_seconds] * (2 * work.width - 1), maxlen=4 * work.width + 1)
        self.usual_seconds = work.guess_seconds

    async def enter(self, deadline: Deadline) -> None:
        if self._running < self._work.width:
            self._running += 1
            return
        loop = asyncio.get_running_loop()
        patience = self._latest_start(deadline) - loop.time()
        if self._wait_behind(len(self._waiting)) > CAUTION * patience:
            raise self._refusal()
        turn: asyncio.Future[bool] = loop.create_future()
        self._waiting[turn] = deadline
        try:
            await asyncio.wait([turn], timeout=patience)
        except asyncio.CancelledError:
            if turn.done() and turn.result():
                self.leave(None)
            raise
        finally:
            self._waiting.pop(turn, None)
        if not (turn.done() and turn.result()):
            raise self._refusal()

    def leave(self, seconds: float | None) -> None:
        """Hands the place on, and refuses at once whoever can no longer hope for one."""
        if seconds is not None:
            self._turns.append(seconds)
            self.usual_seconds = median_high(self._turns)
        self._running -= 1
        now, ahead = asyncio.get_running_loop().time(), 0
        for turn, deadline in list(self._waiting.items()):
            is_free = self._running < self._work.width
            in_time = now + (0 if is_free else self._wait_behind(ahead)) <= self._latest_start(deadline)
            if in_time and not is_free:
                ahead += 1
                continue
            self._running += in_time
            del self._waiting[turn]
            turn.set_result(in_time)

    def _wait_behind(self, others: int) -> float:
        return (others + 1) / self._work.width * self.usual_seconds

    def _latest_start(self, deadline: Deadline) -> float:
        return deadline.at(1) - max(self._work.kept_share * deadline.seconds, MARGIN * self.usual_seconds)

    def _refusal(self) -> Overloaded:
        return Overloaded(self._wait_behind(len(self._waiting)) + self.usual_seconds * (1 - 1 / self._work.width))


class Ticket:
    """One question's place, in one line at a time. A question with no deadline needs none."""

    def __init__(self, lines: dict[Work, Line] | None = None, deadline: Deadline | None = None) -> None:
        self._lines = {} if lines is None else lines
        self._deadline = deadline
        self._work: Work | None = None
        self._since = 0.0

    async def take(self, work: Work) -> None:
        """Gives back the place that it holds in another line. Raises Overloaded."""
        if self._deadline is None or work == self._work:
            return
        self.give_back()
        await self._lines.setdefault(work, Line(work)).enter(self._deadline)
        self._work, self._since = work, asyncio.get_running_loop().time()

    def give_back(self, finished: bool = True) -> None:
        if self._work:
            line, seconds = self._lines[self._work], asyncio.get_running_loop().time() - self._since
            self._work = None
            # A turn that was broken off shows only that it takes at least so long.
            line.leave(seconds if finished or seconds > line.usual_seconds else None)
