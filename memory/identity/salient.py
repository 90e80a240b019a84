"""The served step of stable names (MR. Video).

Every few minutes a model proposes the salient people and things in a window, then merges them with the known set.
It finds what the detector has no class for. Embedded, names come from tracks alone, and this layer does nothing.
"""

from dataclasses import replace
from math import inf
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from framelore.config.settings import Settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import KeyFrame, record_id
from framelore.memory.identity.gallery import DAY_SECONDS
from framelore.memory.identity.naming import MAX_PICTURES, MAX_SOURCES, new_name
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.pictures import masked_images
from framelore.models.chat import Limits, Prompt, Served, Usage
from framelore.models.client import Models
from framelore.models.skills import Image

WINDOW_SECONDS = 180
MAX_FRAMES = 30
"""For each interval, as in the paper."""
MAX_PROPOSALS = 8
MAX_KNOWN = 24
"""The last seen entities that proposals are compared with, so that the prompt does not grow with the stream."""
TOKENS_PER_IMAGE = 400
"""A guess, for keeping a prompt within the model's context."""
MAX_BACKLOG_SECONDS = 3600
"""Intervals older than this, as after a pause, are not caught up."""

PROPOSE = f"""These numbered frames are from one stretch of a video, in order.
List the people, animals and objects that a viewer would follow, each individual once, at most {MAX_PROPOSALS}.
Leave out the background. For each give a common noun for its kind, what tells it from others of that kind,
and the numbers of the frames that show it, the clearest first."""


class Proposal(BaseModel):
    label: str = Field(min_length=1, max_length=40)
    type: Literal["person", "object", "group"]
    description: str = Field(max_length=200)
    frames: list[int] = Field(max_length=MAX_FRAMES)


class Proposals(BaseModel):
    salient: list[Proposal] = Field(max_length=MAX_PROPOSALS)


MERGE = """Here are the known people and things of a video, by name, and numbered new ones from its latest stretch.
List each new one that is the very same individual as a known one. Being of one kind is not enough."""


class Match(BaseModel):
    new: int
    known: str


class Matches(BaseModel):
    same: list[Match] = Field(max_length=MAX_PROPOSALS)


class SalientEntities:
    def __init__(
        self, stream: str, settings: Settings, store: Store, models: Models, served: Served, footage: Footage
    ) -> None:
        self._stream = stream
        self._wanted = settings.memory.stable_names
        self._store = store
        self._served = served
        self._cursor = inf

    async def advance(self, until: float) -> None:
        self._cursor = max(min(self._cursor, until), until - MAX_BACKLOG_SECONDS)
        while until - self._cursor >= WINDOW_SECONDS:
            await self._cover(self._cursor + WINDOW_SECONDS)

    async def finish(self, until: float) -> None:
        await self.advance(until)
        if until > self._cursor:
            await self._cover(until)

    async def _cover(self, until: float) -> None:
        window = Window((self._stream,), self._cursor, until)
        self._cursor = until
        limits = self._served.limits("caption", window.streams)
        if not self._wanted or limits is None or not (room := _max_images(limits)):
            return
        # A still scene has no new key frame, and costs nothing.
        fresh = [frame for frame in await self._store.read(KeyFrame, window) if window.since <= frame.start < until]
        frames = [fresh[index] for index in np.linspace(0, len(fresh) - 1, min(len(fresh), room)).round().astype(int)]
        images = await masked_images(self._store, [frame.picture for frame in frames])
        frames = [frame for frame in frames if frame.picture in images]
        if not frames:
            return
        material = [part for n, frame in enumerate(frames) for part in (f"Frame {n}:", images[frame.picture])]
        prompt = Prompt(PROPOSE, tuple(material), max_tokens=800)
        reply = await self._served.ask("caption", prompt, Proposals, window.streams, Usage())
        if reply is None:
            return
        proposed = [
            self._draft(proposal, number, shown, until)
            for number, proposal in enumerate(reply.salient)
            if (shown := [frames[n] for n in dict.fromkeys(proposal.frames) if 0 <= n < len(frames)])
        ]
        if proposed and (same := await self._merge(proposed, until, room)) is not None:
            await self._keep(proposed, same)

    def _draft(self, proposal: Proposal, number: int, shown: list[KeyFrame], until: float) -> Entity:
        start = min(frame.start for frame in shown)
        return Entity(
            id=record_id(Entity, self._stream, start, f"salient-{number}"),
            stream=self._stream,
            start=start,
            end=min(max(frame.end for frame in shown), until),
            text=proposal.description,
            vector=shown[0].vector,
            known_at=until,
            sources=tuple(frame.id for frame in shown[:MAX_SOURCES]),
            made_by="served",
            name="",
            type=proposal.type,
            label=proposal.label.lower(),
            tracked=False,
            pictures=tuple(frame.picture for frame in shown[:MAX_PICTURES]),
        )

    async def _merge(self, proposed: list[Entity], until: float, room: int) -> dict[int, str] | None:
        """The known entity's id for each proposal that has one. None where the model did not say."""
        stored = await self._store.read(Entity, Window((self._stream,), until - DAY_SECONDS, until))
        seen = [e for e in stored if (e.tracked or e.pictures) and not e.merged_into and e.known_at <= until]
        known = {e.name: e for e in sorted(seen, key=lambda e: -e.end)[:MAX_KNOWN]}
        if not known:
            return {}
        headed = [(f"New {n}", e) for n, e in enumerate(proposed)] + [(f"Known {e.name}", e) for e in known.values()]
        images = await masked_images(self._store, [entity.pictures[0] for _, entity in headed if entity.pictures])
        material: list[str | Image] = []
        for place, (heading, entity) in enumerate(headed):
            material.append(f"{heading}: {entity.label}, {entity.text}")
            material += [images[name] for name in entity.pictures[:1] if name in images and place < room]
        reply = await self._served.ask("caption", Prompt(MERGE, tuple(material)), Matches, (self._stream,), Usage())
        return None if reply is None else {m.new: known[m.known].id for m in reply.same if m.known in known}

    async def _keep(self, proposed: list[Entity], same: dict[int, str]) -> None:
        async with self._store.revising:
            for number, draft in enumerate(proposed):
                found = await self._store.get(Entity, [same.get(number, draft.id)])
                if not found:
                    await self._store.put([replace(draft, name=await new_name(self._store, draft.label))])
                elif not found[0].tracked:
                    sources = tuple(dict.fromkeys((*found[0].sources, *draft.sources)))[-MAX_SOURCES:]
                    await self._store.put([replace(found[0], end=max(found[0].end, draft.end), sources=sources)])


def _max_images(limits: Limits) -> int:
    """How many images fit in a prompt."""
    return min(MAX_FRAMES, limits.images, max(limits.context_tokens // 2 // TOKENS_PER_IMAGE, 1))
