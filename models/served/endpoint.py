"""One endpoint's concurrency limit, retries, and cooldown after an outage."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import structlog

from framelore.config.served import EndpointSettings, ModelRole
from framelore.models.chat import (
    Chat,
    Completion,
    Deadline,
    EndpointOutage,
    EndpointRefused,
    Limits,
    NoReply,
    Prompt,
    Unanswered,
)
from framelore.models.served.circuit_breaker import MAX_COOLDOWN_SECONDS, CircuitBreaker

log = structlog.get_logger()

FIRST_RETRY_SECONDS = 0.25
"""It doubles with each retry."""
MAX_RETRY_SECONDS = 10.0
"""Where a server asks for a longer wait, the step falls back, and the endpoint cools down for that long."""
COOLDOWN_SECONDS = 15.0
"""How long an endpoint is skipped after an outage. Longer spares ingest more waits, and sees its recovery later."""
PLAN_QUEUE_SHARE = 0.125
"""Of a deadline: how long a plan waits for a slot. In a burst of questions, the rest are planned embedded."""
QUESTION_ROLES = ("plan", "answer")
PROBE = Prompt("Reply with an empty JSON object.", ("Are you there?",), max_tokens=16)
PROBE_SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}


class RequestSlots:
    """A cap on parallel requests. Questions go first, and where there are several slots one is kept for them."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._waiters: list[tuple[bool, asyncio.Event]] = []
        """In order of arrival, one for each caller. A set event holds a slot."""

    @asynccontextmanager
    async def take(self, for_question: bool, seconds: float | None = None) -> AsyncIterator[None]:
        admitted = asyncio.Event()
        self._waiters.append((for_question, admitted))
        try:
            self._admit()
            try:
                async with asyncio.timeout(seconds):
                    await admitted.wait()
            except TimeoutError:
                raise NoReply("the server is busy with other requests") from None
            yield
        finally:
            self._waiters.remove((for_question, admitted))
            self._admit()

    def _admit(self) -> None:
        running = [for_question for for_question, admitted in self._waiters if admitted.is_set()]
        for for_question, admitted in sorted(self._waiters, key=lambda waiter: not waiter[0]):
            has_room = for_question or running.count(False) < max(1, self._count - 1)
            if has_room and len(running) < self._count and not admitted.is_set():
                running.append(for_question)
                admitted.set()


class Endpoint:
    def __init__(
        self,
        key: str,
        settings: EndpointSettings,
        chat: Chat,
        clock: Callable[[], float],
        fallback: bool,
        probe_seconds: float,
    ) -> None:
        """Without `fallback` there is no cooldown, and a retry waits as long as the server asks."""
        self.key = key
        self.settings = settings
        self.chat = chat
        self.limits = Limits(
            settings.context_tokens, settings.images, settings.image_tokens, settings.parallel, settings.image_side
        )
        self._clock = clock
        self._fallback = fallback
        self._probe_seconds = probe_seconds
        self._slots = RequestSlots(settings.parallel)
        self._breaker = CircuitBreaker(key, self._probe, fallback)
        self._accepted = True
        self._outage: str | None = None
        self._cooldown_until = 0.0

    @property
    def up(self) -> bool:
        """False if the last call met an outage or was refused, and while the circuit breaker is open."""
        return self._accepted and not self._breaker.reason

    async def close(self) -> None:
        await self._breaker.close()
        await self.chat.close()

    async def complete(
        self, prompt: Prompt, schema: dict[str, Any], role: ModelRole, deadline: Deadline | None
    ) -> Completion:
        self.check_available()
        for_question = role in QUESTION_ROLES
        queueing = deadline.seconds * PLAN_QUEUE_SHARE if deadline and role == "plan" and self._fallback else None
        async with self._breaker.limit(deadline), self._slots.take(for_question, queueing):
            self.check_available()
            retries = self.settings.retries
            if self._outage:
                # This one call finds out whether it is back. The others don't wait for that.
                retries, self._cooldown_until = 0, self._clock() + COOLDOWN_SECONDS
            try:
                completion = await self._with_retries(prompt, schema, for_question, retries)
            except EndpointOutage as outage:
                self._accepted = False
                self._begin_cooldown(outage)
                if isinstance(outage, Unanswered):
                    self._breaker.trip(str(outage))
                raise
            except (NoReply, EndpointRefused) as failure:
                self._replied(accepted=isinstance(failure, NoReply))
                raise
            self._replied(accepted=True)
            return completion

    def check_available(self) -> None:
        if self._outage and 0 < self._cooldown_until - self._clock() <= MAX_COOLDOWN_SECONDS:
            raise EndpointOutage(self._outage)

    async def _with_retries(
        self, prompt: Prompt, schema: dict[str, Any], for_question: bool, retries: int
    ) -> Completion:
        for attempt in range(retries):
            try:
                return await self.chat.complete(prompt, schema, for_question)
            except EndpointOutage as outage:
                longest = MAX_RETRY_SECONDS if self._fallback else MAX_COOLDOWN_SECONDS
                if not outage.worth_retrying or outage.retry_after > longest:
                    raise
                await asyncio.sleep(max(outage.retry_after, min(FIRST_RETRY_SECONDS * 2**attempt, MAX_RETRY_SECONDS)))
        return await self.chat.complete(prompt, schema, for_question)

    async def _probe(self) -> None:
        try:
            async with self._slots.take(for_question=True), asyncio.timeout(self._probe_seconds):
                await self.chat.complete(PROBE, PROBE_SCHEMA, True)
        except TimeoutError:
            raise Unanswered(self._probe_seconds) from None
        except EndpointOutage:
            raise
        except (NoReply, EndpointRefused) as failure:
            self._replied(accepted=isinstance(failure, NoReply))
        else:
            self._replied(accepted=True)

    def _begin_cooldown(self, outage: EndpointOutage) -> None:
        if not self._fallback:
            return
        if not self._outage:
            log.warning("model endpoint is down; falling back to embedded steps", endpoint=self.key, reason=str(outage))
        self._outage = str(outage)
        self._cooldown_until = self._clock() + min(max(COOLDOWN_SECONDS, outage.retry_after), MAX_COOLDOWN_SECONDS)

    def _replied(self, accepted: bool) -> None:
        self._accepted = accepted
        self._breaker.reset()
        if self._outage:
            log.info("model endpoint is back", endpoint=self.key)
        self._outage = None
