"""Models as an evaluation uses them: warmed up, counted, and with no fallback."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel

from framelore.config.errors import FrameloreError
from framelore.config.served import ModelRole
from framelore.models.chat import Limits, Prompt, ReplyT, Served, Usage
from framelore.models.client import Call, ModelError, Workers
from framelore.query.types.context import Resources


class IngestCost(BaseModel):
    media_seconds: float = 0
    subtitled: bool = False
    seconds: float = 0
    frames: dict[str, int] = {}
    """Pictures shown to each model. A crop counts as one."""
    prompt_tokens: int = 0
    completion_tokens: int = 0


@dataclass(frozen=True)
class Unforgiving:
    """Ingest and answering go on after a ModelError with what they have, which would make a score depend on it."""

    workers: Workers

    async def run(self, call: Call) -> Any:
        try:
            return await self.workers.run(call)
        except ModelError as error:
            raise FrameloreError(str(error)) from None


@dataclass
class Meter:
    """Stands before the workers and the served models, and counts what they are shown."""

    workers: Workers
    served: Served
    frames: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)

    async def run(self, call: Call) -> Any:
        self._count(call.skill, call.arguments)
        return await self.workers.run(call)

    def limits(self, role: ModelRole, streams: Collection[str]) -> Limits | None:
        return self.served.limits(role, streams)

    async def ask(
        self, role: ModelRole, prompt: Prompt, schema: type[ReplyT], streams: Collection[str], usage: Usage
    ) -> ReplyT | None:
        own = Usage()
        reply = await self.served.ask(role, prompt, schema, streams, own)
        if reply is not None:
            self._count("served", prompt.material)
        for account in (usage, self.usage):
            account.prompt_tokens += own.prompt_tokens
            account.completion_tokens += own.completion_tokens
        return reply

    def cost(self, media_seconds: float, subtitled: bool, seconds: float) -> IngestCost:
        return IngestCost(
            media_seconds=media_seconds,
            subtitled=subtitled,
            seconds=round(seconds, 3),
            frames=self.frames,
            prompt_tokens=self.usage.prompt_tokens,
            completion_tokens=self.usage.completion_tokens,
        )

    def _count(self, model: str, value: object) -> None:
        if isinstance(value, list | tuple):
            for item in value:
                self._count(model, item)
        elif isinstance(value, np.ndarray) and value.ndim == 3:
            self.frames[model] += 1


async def warm_up(resources: Resources) -> None:
    """One call to each model that answering uses, with no question of the set: models cache what they have seen."""
    models, text, image = resources.models, "A warm-up.", np.full((224, 224, 3), 128, np.uint8)
    await models.parse([text])
    await models.embed_sentences([text])
    await models.rerank(text, [text])
    await models.embed_images([image])
    # A phrase that was ever embedded comes from a cache, and loads nothing.
    await models.embed_phrases([f"warm-up {np.random.default_rng().integers(10**9)}"])
    if not resources.served.limits("answer", ()):
        await models.read(text, [text])
        await models.reason(text, 1)
        await models.describe([image], text, 2)
