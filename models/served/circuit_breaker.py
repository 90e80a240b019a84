"""Keeps questions from waiting for an endpoint that takes requests and does not reply."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import structlog

from framelore.models.chat import Deadline, EndpointOutage, NoReply

log = structlog.get_logger()

FIRST_REPLY_SHARE = 0.5
"""Of the time that a question has left, for an endpoint that has replied to nobody since it was asked."""
REPLY_SHARE = 0.8
"""Of a deadline, for one that has. More suits slow servers, and leaves the fallback less time."""
NO_FALLBACK_SHARE = 0.95
"""With nothing to fall back on, only the time to say why is kept."""
MIN_TRIP_SHARE = 0.25
"""Of a deadline. A shorter wait without a reply says nothing about the endpoint."""
PROBE_PAUSE_SECONDS = 2.0
"""Before each probe."""
MAX_COOLDOWN_SECONDS = 3600.0
"""The longest `Retry-After` that is honoured."""


class CircuitBreaker:
    """Work with no deadline still goes to an unresponsive endpoint, since a slow one looks the same at first."""

    def __init__(self, key: str, probe: Callable[[], Awaitable[None]], fallback: bool) -> None:
        """`probe` makes a tiny request, and raises EndpointOutage if the endpoint is still of no use to a question."""
        self.reason: str | None = None
        """None while it replies."""
        self._key = key
        self._probe = probe
        self._fallback = fallback
        self._replied_at = -math.inf
        self._waits: dict[asyncio.Timeout, Deadline] = {}
        self._probing: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def limit(self, deadline: Deadline | None) -> AsyncIterator[None]:
        """Raises NoReply while the question still has time for an embedded step."""
        if deadline is None:
            yield
            return
        if self.reason and self._fallback:
            raise EndpointOutage(self.reason)
        clock = asyncio.get_running_loop().time
        asked = clock()
        until = self._latest(deadline)
        if until <= asked:
            raise NoReply("the question's deadline left no time for the server")
        if self._replied_at < deadline.began and self._fallback:
            until = min(until, asked + FIRST_REPLY_SHARE * (deadline.at(1) - asked))
        wait = asyncio.timeout_at(until)
        try:
            async with wait:
                self._waits[wait] = deadline
                yield
        except TimeoutError:
            if not wait.expired():
                raise
            waited = clock() - asked
            if self._replied_at < deadline.began and waited >= MIN_TRIP_SHARE * deadline.seconds:
                self.trip(f"no answer in {waited:.3g} s, which is all that answers.deadline_seconds allows")
            raise (
                EndpointOutage(self.reason) if self.reason else NoReply("the server is too slow for the deadline")
            ) from None
        finally:
            del self._waits[wait]

    def trip(self, reason: str) -> None:
        if self.reason:
            return
        self.reason = reason
        log.warning("model endpoint does not reply", endpoint=self._key, reason=reason)
        if self._fallback:
            self._reschedule(lambda _: 0)
        if self._probing is None or self._probing.done():
            self._probing = asyncio.create_task(self._probe_until_reply())

    def reset(self) -> None:
        """It replied to somebody."""
        if self.reason:
            log.info("model endpoint replies again", endpoint=self._key)
        self.reason, self._replied_at = None, asyncio.get_running_loop().time()
        self._reschedule(self._latest)

    async def close(self) -> None:
        if self._probing:
            self._probing.cancel()
            await asyncio.wait([self._probing])

    def _latest(self, deadline: Deadline) -> float:
        return deadline.at(REPLY_SHARE if self._fallback else NO_FALLBACK_SHARE)

    def _reschedule(self, when: Callable[[Deadline], float]) -> None:
        for wait, deadline in self._waits.items():
            if not wait.expired():
                wait.reschedule(when(deadline))

    async def _probe_until_reply(self) -> None:
        pause = 0.0
        while True:
            await asyncio.sleep(max(pause, PROBE_PAUSE_SECONDS))
            if not self.reason:
                return
            try:
                await self._probe()
            except EndpointOutage as outage:
                pause = min(outage.retry_after, MAX_COOLDOWN_SECONDS)
