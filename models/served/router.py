"""Routes a served step to the endpoint that has its role."""

import asyncio
import datetime
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Self

import structlog

from framelore.config.served import EndpointSettings, ModelRole
from framelore.config.settings import Settings
from framelore.models.chat import (
    Chat,
    EndpointOutage,
    EndpointRefused,
    Limits,
    NoReply,
    Prompt,
    ReplyT,
    Usage,
    count_tokens,
)
from framelore.models.client import Workers
from framelore.models.served.endpoint import QUESTION_ROLES, Endpoint
from framelore.models.served.openai_chat import OpenAIChat
from framelore.models.served.prompts import (
    fit,
    flat_schema,
    ordered_schema,
    prompt_tokens,
    read_reply,
    shrink_images,
    state_schema,
)
from framelore.models.served.token_budget import TokenBudget
from framelore.models.served.worker_chat import WorkerChat

log = structlog.get_logger()


class ModelServers:
    """A `Served`, for use under `async with`. With no endpoint set, every step is embedded."""

    def __init__(
        self,
        settings: Settings,
        workers: Workers,
        usage_file: Path,
        on_tokens: Callable[[str, int], None] | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._settings = settings
        self._workers = workers
        self._on_tokens = on_tokens
        self._clock = clock
        self._endpoints: list[Endpoint] = []
        self.budget = TokenBudget(
            settings.served, usage_file, lambda: datetime.datetime.fromtimestamp(clock(), settings.timezone).date()
        )

    async def __aenter__(self) -> Self:
        await self.budget.load()
        served = self._settings.served
        for key, settings in served.by_key().items():
            # An HTTP client reads its certificates as it is made.
            chat = await asyncio.to_thread(self._adapter, key, settings)
            probe_seconds = self._settings.answers.deadline(by_model="answer" in settings.roles)
            self._endpoints.append(Endpoint(key, settings, chat, self._clock, served.fallback, probe_seconds))
        return self

    async def __aexit__(self, *exception: object) -> None:
        while self._endpoints:
            await self._endpoints.pop().close()

    def up(self) -> dict[str, bool]:
        """By each endpoint's key in the settings."""
        return {endpoint.key: endpoint.up for endpoint in self._endpoints}

    def limits(self, role: ModelRole, streams: Collection[str]) -> Limits | None:
        endpoint = self.endpoint(role, streams)
        return endpoint.limits if endpoint else None

    async def ask(
        self, role: ModelRole, prompt: Prompt, schema: type[ReplyT], streams: Collection[str], usage: Usage
    ) -> ReplyT | None:
        endpoint = self.endpoint(role, streams)
        if endpoint is None:
            return None
        try:
            return await self._ask(endpoint, role, prompt, schema, usage)
        except EndpointRefused as refusal:
            log.error("model endpoint refuses our settings", endpoint=endpoint.key, role=role, reason=str(refusal))
            if role in QUESTION_ROLES or not self._settings.served.fallback:
                raise EndpointRefused(f"{endpoint.key}: {refusal}") from None
            usage.degraded.append(f"{role}: {refusal}")
        except NoReply as failure:
            if not self._settings.served.fallback:
                raise NoReply(f"{endpoint.key}: {failure}") from None
            # An outage is logged once, where it begins.
            if not isinstance(failure, EndpointOutage):
                log.warning("falling back to an embedded step", endpoint=endpoint.key, role=role, reason=str(failure))
            usage.degraded.append(f"{role}: {failure}")
        return None

    async def _ask(
        self, endpoint: Endpoint, role: ModelRole, prompt: Prompt, schema: type[ReplyT], usage: Usage
    ) -> ReplyT:
        endpoint.check_available()
        whole = prompt if prompt.states_reply else state_schema(prompt, ordered_schema(schema))
        fitted = fit(whole, endpoint.limits)
        if fitted is not whole:
            log.warning("a prompt was shortened to fit context_tokens and images", endpoint=endpoint.key, role=role)
        estimate, for_question = prompt_tokens(fitted, endpoint.limits), role in QUESTION_ROLES
        with self.budget.reserve(estimate + fitted.max_tokens, for_question):
            small = await asyncio.to_thread(shrink_images, fitted, endpoint.settings.image_side)
            completion = await endpoint.complete(small, flat_schema(schema), role, usage.deadline)
        read = completion.prompt_tokens or estimate
        written = completion.completion_tokens or count_tokens(completion.text)
        usage.prompt_tokens += read
        usage.completion_tokens += written
        if self._on_tokens:
            self._on_tokens(role, read + written)
        await self.budget.spend(read + written, for_question)
        return read_reply(completion, schema)

    def _adapter(self, key: str, settings: EndpointSettings) -> Chat:
        if settings.transformers:
            return WorkerChat(key, settings.transformers, settings.timeout_seconds, self._workers)
        return OpenAIChat(settings, self._clock)

    def endpoint(self, role: ModelRole, streams: Collection[str]) -> Endpoint | None:
        candidates = (endpoint for endpoint in self._endpoints if role in endpoint.settings.roles)
        if self._any_local(streams):
            candidates = (endpoint for endpoint in candidates if not endpoint.settings.url)
        return next(candidates, None)

    def _any_local(self, streams: Collection[str]) -> bool:
        if not streams and self._settings.defaults.local:
            return True
        return any(self._settings.stream(name).local for name in streams or self._settings.streams)
