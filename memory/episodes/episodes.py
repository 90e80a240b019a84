"""GCAgent's episodic memory, made incremental: the last episode stays open until what follows it ends it."""

from collections import Counter
from dataclasses import replace
from math import inf
from typing import Literal

import structlog

from framelore.config.settings import Settings
from framelore.ingest.types.observations import Record, record_id, retraction
from framelore.memory.episodes.boundaries import (
    MAX_CHAPTER_SECONDS,
    MAX_SECONDS,
    MIN_SECONDS,
    SETTLE_SECONDS,
    Boundaries,
    boundary_prompt,
    first_idle_gap,
    first_shift,
    longest,
    weakest_point,
)
from framelore.memory.episodes.keywords import keywords
from framelore.memory.episodes.narrative import RECENT_EPISODES, STORY_GAP_SECONDS, Narrative, narrate, narrative_prompt
from framelore.memory.episodes.schematic import Situation, abstract, abstract_prompt, served_tokens
from framelore.memory.episodes.writing import write_gist, write_title
from framelore.memory.store.store import Store
from framelore.memory.types.records import Edge, Episode
from framelore.memory.types.text import shorten
from framelore.memory.types.window import Window
from framelore.memory.views.excerpt import Excerpt, read_excerpt
from framelore.models.chat import Served, Usage
from framelore.models.client import ModelError, Models
from framelore.models.skills import Vector

log = structlog.get_logger()

REVIEW_SECONDS = 10.0
"""Boundaries are sought at fixed steps of stream time, so that they don't depend on when `advance` is called."""
SERVED_REVIEW_SECONDS = 90.0
"""The step for a served model, which reads the whole open episode each time. Shorter closes sooner and costs more."""
READ_SECONDS = MAX_CHAPTER_SECONDS + MAX_SECONDS
"""The most of a backlog that is held at once."""
INSTANT = 0.001
TITLE_TOKENS = 16

MadeBy = Literal["embedded", "served", "stand-in"]


class Episodes:
    def __init__(self, stream: str, settings: Settings, store: Store, models: Models, served: Served) -> None:
        self._stream = stream
        self._settings = settings
        self._narrative = settings.memory.narrative
        self._writing = settings.memory.writing
        self._store = store
        self._models = models
        self._served = served
        self._resumed = False
        self._cursor = -inf
        """All before this is in closed episodes."""
        self._reviewed = -inf
        self._open: Episode | None = None
        self._recent: list[Episode] = []
        self._vectors: dict[str, Vector] = {}

    async def advance(self, until: float) -> None:
        if tail := await self._catch_up(until):
            await self._store_open(tail)

    async def finish(self, until: float) -> None:
        until += INSTANT
        if tail := await self._catch_up(until):
            await self._review(tail, complete=True)

    async def rebuild(self, start: float, end: float) -> None:
        """Build the episodes of a past interval that has none any more."""
        await self._resume(start)
        self._cursor, self._open = start, None
        await self.finish(end)

    async def _catch_up(self, until: float) -> Excerpt | None:
        """Runs every boundary search that is due, and returns what is still open."""
        if not self._resumed:
            await self._resume(until)
        step = SERVED_REVIEW_SECONDS if self._served.limits("memory", [self._stream]) else REVIEW_SECONDS
        while tail := await self._next_activity(until):
            while self._cursor == tail.start:
                due = max(self._reviewed, tail.start) + step
                if due > until:
                    return tail
                await self._review(tail.part(tail.start, due), complete=False)
                self._reviewed = due
        if self._open:
            await self._store.put(self._withdraw_open())
            self._open = None
        return None

    async def _resume(self, until: float) -> None:
        episodes = await self._store.latest(Episode, Window((self._stream,), until=until), RECENT_EPISODES + 1)
        self._recent = [episode for episode in episodes if episode.closed]
        if episodes:
            last = episodes[-1]
            self._cursor, self._open = (last.end, None) if last.closed else (last.start, last)
        self._resumed = True

    async def _next_activity(self, until: float) -> Excerpt | None:
        """From the first thing that happens after the cursor. An idle interval gets no episode."""
        reach = READ_SECONDS
        while self._cursor < until:
            end = until if self._cursor == -inf else min(until, self._cursor + reach)
            excerpt = await read_excerpt(self._store, self._stream, self._cursor, end)
            if not excerpt.moments:
                self._cursor, reach = end, 4 * reach
                continue
            self._cursor = excerpt.moments[0]
            wanted = min(until, self._cursor + READ_SECONDS)
            if wanted <= end:
                return excerpt.part(self._cursor, wanted)
        return None

    async def _review(self, excerpt: Excerpt, complete: bool) -> None:
        """Closes the episodes that have ended within the excerpt: all of them, if it is complete."""
        while excerpt.moments:
            excerpt = excerpt.part(excerpt.moments[0], excerpt.end)
            idle_from = first_idle_gap(excerpt)
            whole = complete or idle_from is not None
            active = excerpt if idle_from is None else excerpt.part(excerpt.start, idle_from + INSTANT)
            ends, made_by = await self._boundaries(active, whole)
            for end in [*ends, active.end] if whole else ends:
                await self._close(active.part(max(self._cursor, active.start), end), made_by)
                self._cursor = end
            if not whole:
                return
            excerpt = excerpt.part(self._cursor, excerpt.end)

    async def _boundaries(self, excerpt: Excerpt, complete: bool) -> tuple[list[float], MadeBy]:
        made_by: MadeBy = "embedded"
        ends: list[float] = []
        limits = self._served.limits("memory", [self._stream])
        if limits and excerpt.end - excerpt.start < MIN_SECONDS:
            return [], "served"
        if limits:
            prompt = boundary_prompt(excerpt, limits)
            reply = await self._served.ask("memory", prompt, Boundaries, [self._stream], Usage())
            ends, made_by = (reply.times(excerpt, complete), "served") if reply else ([], "stand-in")
        while True:
            rest = excerpt.part(ends[-1], excerpt.end) if ends else excerpt
            end = None if made_by == "served" else first_shift(rest, await self._embed(rest), complete)
            if end is None and rest.end - rest.start > longest(rest) + (0 if complete else SETTLE_SECONDS):
                end = weakest_point(rest, await self._embed(rest))
            if end is None:
                return ends, made_by
            ends.append(end)

    async def _embed(self, excerpt: Excerpt) -> dict[str, Vector]:
        """Each sentence is embedded once, and forgotten when its episode closes."""
        texts = list(dict.fromkeys(line.clean for line in excerpt.lines if line.kind != "screen"))
        if new := [text for text in texts if text not in self._vectors]:
            self._vectors.update(zip(new, await self._models.embed_sentences(new), strict=True))
        self._vectors = {text: self._vectors[text] for text in texts}
        return self._vectors

    async def _store_open(self, tail: Excerpt) -> None:
        """An open episode is always abstracted by the embedded step, since it is rewritten every few seconds."""
        episode = replace(await self._draft(tail), closed=False)
        if episode != self._open:
            if self._open and (self._open.title, self._open.text) == (episode.title, episode.text):
                episode = replace(episode, vector=self._open.vector)
            else:
                episode = await self._with_vector(episode)
            await self._store.put([*self._withdraw_open(unless=episode.id), episode])
            self._open = episode

    async def _close(self, excerpt: Excerpt, made_by: MadeBy) -> None:
        if not excerpt.moments:
            return
        episode = await self._draft(excerpt)
        limits = self._served.limits("memory", [self._stream])
        if limits:
            prompt = abstract_prompt(excerpt, limits)
            reply = await self._served.ask("memory", prompt, Situation, [self._stream], Usage())
            if reply:
                text = shorten(" ".join(reply.situation.split()), 2 * served_tokens(excerpt))
                episode = replace(episode, title=shorten(" ".join(reply.title.split()), TITLE_TOKENS), text=text)
            episode = replace(episode, made_by=made_by if reply else "stand-in")
        if self._writing and episode.utterances and not (limits and reply):
            episode = await self._written(episode, excerpt)
        story = [*self._story_before(episode), await self._with_vector(episode)]
        if limits and self._narrative:
            prompt = narrative_prompt(story, limits)
            narrative = await self._served.ask("memory", prompt, Narrative, [self._stream], Usage())
            if narrative:
                story = narrative.revise(story, episode.known_at)
            else:
                story[-1] = replace(story[-1], made_by="stand-in")
        changed = [stated for stated in story if stated not in self._recent]
        # A replay that was broken off and run again may have left episodes that were cut elsewhere.
        stored = await self._store.read(Episode, Window((self._stream,), excerpt.start, excerpt.end))
        stale = [retraction(old) for old in stored if excerpt.holds(old.start) and old.id != episode.id]
        await self._store.put([*self._withdraw_open(unless=episode.id), *stale, *changed])
        self._recent, self._open = story, None

    async def _written(self, episode: Episode, excerpt: Excerpt) -> Episode:
        """Without the model a chapter keeps its key words and sentences, and is not held up."""
        speech = [line for line in excerpt.lines if line.kind == "speech"]
        try:
            title, gist = await write_title(speech, self._models), await write_gist(speech, self._models)
        except ModelError as error:
            log.warning(
                "a chapter keeps its key sentences, since a model failed", stream=self._stream, cause=str(error)
            )
            return episode
        # A meeting's chapters may all be given its subject.
        if title and any(earlier.title.partition(": ")[0] == title for earlier in self._story_before(episode)):
            title = f"{title}: {keywords(speech, beside=title)}".removesuffix(": ")
        return replace(episode, title=title or episode.title, text=abstract(excerpt, gist=gist).text)

    async def _draft(self, excerpt: Excerpt) -> Episode:
        start = excerpt.moments[0]
        end = max(
            *excerpt.moments,
            *(line.end for line in excerpt.lines),
            *(appearance.sighting.end for appearance in excerpt.visits),
            *(activity.end for activity in excerpt.activity),
            start + INSTANT,
        )
        edges = await self._store.read(Edge, Window((self._stream,), start, end))
        stated = [edge for edge in edges if edge.origin in ("speech", "caption") and excerpt.holds(edge.start)]
        entities = [appearance.entity.id for appearance in excerpt.cast if appearance.entity]
        entities += [node for edge in stated for node in (edge.subject, edge.object) if node]
        summary = abstract(excerpt, places=self._settings.stream(self._stream))
        sightings = [appearance.sighting for appearance in excerpt.cast]
        seen: list[Record] = [*excerpt.captions, *excerpt.screen_texts, *sightings]
        episode = Episode(
            id=record_id(Episode, self._stream, start),
            stream=self._stream,
            start=start,
            end=end,
            known_at=end,
            title=summary.title,
            text=summary.text,
            entities=tuple(dict.fromkeys(entities)),
            utterances=tuple(dict.fromkeys(utterance.id for utterance in excerpt.utterances)),
            key_frames=tuple(frame.id for frame in excerpt.key_frames if frame.start <= end),
            sources=tuple(record.id for record in [*excerpt.utterances, *seen, *excerpt.activity]),
            arrivals=dict(Counter(one.label for one in sightings if one.arrived and excerpt.holds(one.start))),
        )
        return narrate(episode, excerpt, self._story_before(episode)) if self._narrative else episode

    def _story_before(self, episode: Episode) -> list[Episode]:
        return [e for e in self._recent[-RECENT_EPISODES:] if episode.start - e.end <= STORY_GAP_SECONDS]

    async def _with_vector(self, episode: Episode) -> Episode:
        return replace(episode, vector=(await self._models.embed_sentences([f"{episode.title}. {episode.text}"]))[0])

    def _withdraw_open(self, unless: str = "") -> list[Record]:
        """An open episode loses its id where the sighting that began it was withdrawn."""
        return [retraction(self._open)] if self._open and self._open.id != unless else []
