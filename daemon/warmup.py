"""Ready means warm: loads the models that the enabled stages and a plain question need, and keeps them loaded."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

import numpy as np
import structlog

from framelore.daemon.core.readiness import LOADING, ReadinessState
from framelore.daemon.stage_models import FOR_QUESTIONS, LISTENING, PLANNING, working_parts
from framelore.daemon.streams.load_shedding import LoadShedder
from framelore.daemon.streams.registry import StreamRegistry
from framelore.ingest.background.kinds import KINDS, embed_labels
from framelore.ingest.types.observations import Utterance
from framelore.memory.types.window import Window
from framelore.models.client import ModelError, Models, Priority
from framelore.models.parts import ModelPart, skill_of
from framelore.models.skills import SAMPLE_RATE
from framelore.models.workers.pool import Pool
from framelore.query.answerer import Answerer
from framelore.query.types.context import Resources

log = structlog.get_logger()

ON_DEMAND: tuple[ModelPart, ...] = ("reasoner",)
"""A fifth of all memory, and for talk alone. It is loaded once there is some, and readiness waits for no download."""
FIRST: tuple[ModelPart, ...] = ("detector", "appearance", "image_text", "phrases", "speech")
"""Live frames and sound wait for these."""
LATER: tuple[ModelPart, ...] = ("parser", "sentences", "screen_text", "reranker", "reader", "reasoner")
"""Each of these waits for the streams to catch up. The vision model need not: its worker gets only spare time."""
GIVE_WAY_SECONDS = 5.0
"""The longest of those waits, so that a daemon that always lags gets ready too."""
CHECK_SECONDS, MAX_CHECK_SECONDS = 2.0, 60.0
"""Between checks. It doubles while models fail or their workers keep dying, as where memory is short."""
RETRY_FETCH_SECONDS = 600.0
"""A call that needs the model tries sooner."""

PICTURE = np.full((360, 640, 3), 128, np.uint8)
WORDS = "Is anyone there?"


async def _embed_labels(models: Models) -> object:
    return await embed_labels(models, [*await models.labels(), *KINDS])


FIRST_CALLS: dict[ModelPart, Callable[[Models], Awaitable[object]]] = {
    "detector": lambda models: models.detect(PICTURE),
    "appearance": lambda models: models.embed_appearance([PICTURE]),
    "image_text": lambda models: models.embed_images([PICTURE]),
    "phrases": _embed_labels,
    "speech": lambda models: models.transcribe(np.zeros(SAMPLE_RATE, np.float32), ["en"]),
    "parser": lambda models: models.parse([WORDS]),
    "sentences": lambda models: models.embed_sentences([WORDS]),
    "reranker": lambda models: models.rerank(WORDS, [WORDS]),
    "reader": lambda models: models.read(WORDS, [WORDS]),
    "reasoner": lambda models: models.reason(WORDS, 1),
}
"""A runtime does part of its loading in the first call. The other models are only loaded: no answer waits for them."""


async def needed_parts(resources: Resources, streams: Collection[str]) -> set[ModelPart]:
    settings, needed = resources.settings, set(PLANNING)
    # With no stream yet, the first that is added or uploaded gets the defaults.
    for name in streams or [""]:
        needed |= working_parts(resources, name)
        needed.update(*(FOR_QUESTIONS.get(stage, ()) for stage in settings.stream(name).stages))
    for name, sense in await resources.store.spans():
        if sense == "hearing" and "speech" in settings.stream(name).stages:
            needed |= LISTENING
    return needed


class WarmUp:
    """It sets `not_ready`, and calls no model server."""

    def __init__(
        self,
        resources: Resources,
        registry: StreamRegistry,
        answerer: Answerer,
        load: LoadShedder,
        readiness: ReadinessState,
    ) -> None:
        self._resources = resources
        self._registry = registry
        self._answerer = answerer
        self._readiness = readiness
        self._load = load
        # This priority takes turns with any stream's, so that none starves it.
        self._models = resources.models.on_behalf_of("warm-up", Priority.TRACKING_HIGH)
        self._failures: dict[ModelPart, str] = {}
        self._fetching: asyncio.Task[None] | None = None
        self._has_talk = False

    async def run(self) -> None:
        try:
            await self._keep_warm()
        finally:
            if self._fetching:
                self._fetching.cancel()

    async def _keep_warm(self) -> None:
        pause = CHECK_SECONDS
        while True:
            try:
                was_warm = await self.check()
            except Exception:
                # The streams must go on.
                log.exception("the warm-up failed and will be tried again")
                was_warm = False
            pause = max(pause / 2, CHECK_SECONDS) if was_warm else min(pause * 2, MAX_CHECK_SECONDS)
            await asyncio.sleep(pause)

    async def check(self) -> bool:
        """Load what is cold. Returns whether all was warm already."""
        readiness, pool = self._readiness, self._models.workers
        if not isinstance(pool, Pool):
            # Workers that the caller passed in are the caller's to load.
            readiness.not_ready, readiness.can_answer = None, True
            return True
        needed = await needed_parts(self._resources, self._registry.names())
        needed -= await self._on_demand(pool, needed.intersection(ON_DEMAND))
        self._failures = {part: cause for part, cause in self._failures.items() if part in needed}
        if cold := [*self._failures, *await pool.cold(sorted(needed - self._failures.keys()))]:
            readiness.not_ready = next(iter(self._failures.values()), LOADING)
            await pool.fetch_ahead(part for part in (*FIRST, *LATER, "vision") if part in cold)
            await self._warm_all(pool, cold)
        cause = next(iter(self._failures.values()), None)
        if not readiness.can_answer and PLANNING.isdisjoint(self._failures):
            try:
                await self._answerer.warm_up()
                readiness.can_answer = True
            except ModelError as error:
                log.error("questions can't be answered", cause=str(error))
                cause = str(error)
        if readiness.not_ready and not cause:
            log.info("ready")
        readiness.not_ready = cause
        return not (cold or cause)

    async def _on_demand(self, pool: Pool, parts: set[ModelPart]) -> set[ModelPart]:
        """Those that are not wanted yet, or not here yet."""
        self._has_talk = self._has_talk or bool(parts and await self._resources.store.latest(Utterance, Window(), 1))
        if not self._has_talk or (self._fetching and not self._fetching.done()):
            return parts
        if absent := await pool.unfetched(parts):
            self._fetching = asyncio.create_task(self._fetch(pool, absent))
        return set(absent)

    async def _fetch(self, pool: Pool, parts: Collection[ModelPart]) -> None:
        try:
            await pool.load(map(skill_of, parts))
        except ModelError as error:
            log.error("a model can't be fetched", cause=str(error))
            await asyncio.sleep(RETRY_FETCH_SECONDS)

    async def _warm_all(self, pool: Pool, parts: Collection[ModelPart]) -> None:
        for part in (part for part in FIRST if part in parts):
            await self._warm(pool, part)
        async with asyncio.TaskGroup() as group:
            if "vision" in parts:
                group.create_task(self._warm(pool, "vision"))
            for part in (part for part in LATER if part in parts):
                with suppress(TimeoutError):
                    async with asyncio.timeout(GIVE_WAY_SECONDS):
                        await self._load.wait_for_capacity("key_frames", lambda: False)
                await self._warm(pool, part)

    async def _warm(self, pool: Pool, part: ModelPart) -> None:
        try:
            if first_call := FIRST_CALLS.get(part):
                await first_call(self._models)
            else:
                await pool.load([skill_of(part)], self._models.priority)
        except ModelError as error:
            if self._failures.get(part) != str(error):
                log.error("a model can't be loaded", model=part, cause=str(error))
            self._readiness.not_ready = self._failures[part] = str(error)
        else:
            self._failures.pop(part, None)
