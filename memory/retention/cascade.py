"""The cascading delete of one stream: which records a forget order deletes, and what stays of those that it trims."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf
from typing import Any

from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import (
    Activity,
    Coverage,
    Crop,
    KeyFrame,
    Picture,
    Record,
    ScreenText,
    Sighting,
    Turn,
    Utterance,
    record_id,
)
from framelore.memory.identity.gallery import DAY_SECONDS
from framelore.memory.identity.ghosts import Ghost
from framelore.memory.identity.naming import is_anonymous
from framelore.memory.retention.expiry import without_picture, without_pictures
from framelore.memory.retention.redaction import Redaction
from framelore.memory.retention.request import ForgetOrder
from framelore.memory.states.history import ZoneExample, ZoneState
from framelore.memory.store.store import Store
from framelore.memory.types.records import (
    Account,
    Assignment,
    Caption,
    Digest,
    Edge,
    Entity,
    Episode,
    Mark,
    Reflection,
    Scene,
    State,
)
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import assign, assignments
from framelore.memory.views.speakers import is_speaker

Row = dict[str, Any]

CUT_KINDS: tuple[type[Record], ...] = (
    *(Utterance, Turn, ScreenText, Sighting, Activity, Crop, KeyFrame, ZoneExample, ZoneState),
    *(Scene, Caption, Edge, State, Reflection, Ghost, Account, Mark),
)
BACKGROUND_SECONDS = 90.0
"""How long someone who has gone may still show in a camera's background. More costs pictures of what others took."""


class DeletionCascade:
    """It only reads. Deleting `deleted` and storing `replacements` carries the order out, and is idempotent."""

    def __init__(self, store: Store, stream: str, order: ForgetOrder) -> None:
        self.deleted: set[str] = set()
        self.replacements: dict[str, Record] = {}
        self.episode_spans: list[TimeRange] = []
        """The times of the episodes that go."""
        self._store = store
        self._stream = stream
        self._redaction = Redaction.of(order.blanks[stream])
        self._entities = set(order.entities)
        self._named = {key for key in order.records if key.split(".")[1] == stream}
        self._parts: dict[str, Sequence[Record]] = {}
        """Of each record that is trimmed."""
        edges = [edge for span in self._redaction.video for edge in span]
        self._near = Window((stream,), min(edges, default=inf), max(edges, default=inf))
        # What is derived may lie far from its sources: a still picture is captioned from its key frame days later.
        self._whole = Window((stream,))

    async def follow(self) -> None:
        self.deleted |= self._named
        if self._redaction.video:
            sight = self._redaction.sight
            self.deleted |= await self._ids(
                Picture, self._near, [], lambda row: sight.touches(row["start"], row["end"])
            )
            await self._follow_backgrounds()
            for kind in CUT_KINDS:
                await self._cut(kind)
        await self._reassign()
        await self._follow_activity()
        await self._follow_sources()
        await self._follow_episodes()
        await self._leave_gaps()
        await self._give_up_backfill()

    async def _cut(self, kind: type[Record]) -> None:
        redaction = self._redaction
        inside = await self._ids(kind, self._near, [], lambda row: _is_inside(redaction.tracks, row))
        self.deleted |= inside
        touched = await self._ids(kind, self._near, [], lambda row: redaction.video.touches(row["start"], row["end"]))
        for record in await self._store.get(kind, sorted(touched - self.deleted)):
            if (parts := redaction.remains(record)) != [record]:
                self.deleted.add(record.id)
                self._parts[record.id] = parts
                self.replacements |= {part.id: part for part in parts}

    async def _follow_backgrounds(self) -> None:
        """The picture of what was taken is cut from the background, as it was before the takers hid the place."""
        later = replace(self._whole, since=self._near.since)
        taken = await self._store.skim(Activity, later, {"kind": ["taken"]}, ("vector", "path"))
        takers = await self._store.get(Sighting, {key for one in taken for key in one.sightings})
        came, gone = {one.id: one.start for one in takers}, set()
        for one in taken:
            hidden_at = min([one.start, *(came[key] for key in one.sightings if key in came)])
            if one.picture and self._redaction.sight.touches(hidden_at - BACKGROUND_SECONDS, one.start):
                gone.add(one.picture)
        self.deleted |= gone
        showing = await self._ids(Entity, later, ["pictures"], lambda row: not gone.isdisjoint(row["pictures"]))
        for thing in await self._store.get(Entity, sorted(showing - self._entities)):
            rest = tuple(key for key in thing.pictures if key not in gone)
            self.replacements[thing.id] = replace(thing, pictures=rest, vector=None)

    async def _reassign(self) -> None:
        """The parts of a sighting keep its entity. An assignment is found by its sighting's start."""
        cut = await self._store.get(Sighting, [key for key in self._parts if key.startswith("sighting.")])
        held = await assignments(self._store, cut)
        self.deleted |= await self._ids(
            Assignment,
            self._whole,
            ["sighting", "entity"],
            lambda row: row["sighting"] in self.deleted or row["entity"] in self._entities,
        )
        for sighting in cut:
            parts = [part for part in self._parts[sighting.id] if isinstance(part, Sighting)]
            if whose := held.get(sighting.id):
                made = (assign(part, whose.entity, None if whose.made_by == "user" else part.start) for part in parts)
                self.replacements |= {one.id: one for one in made}
            for crop in await self._store.read(Crop, Window((self._stream,), sighting.start, sighting.end)):
                if crop.sighting == sighting.id and crop.id not in self.deleted:
                    for part in parts[1:]:
                        if part.start <= crop.start:
                            self.replacements[crop.id] = replace(crop, sighting=part.id)
        lost = self._fully_deleted()
        orphans = await self._ids(Crop, self._whole, ["sighting"], lambda row: row["sighting"] in lost)
        self.deleted |= orphans | {crop.picture for crop in await self._store.get(Crop, sorted(orphans - self.deleted))}

    async def _follow_activity(self) -> None:
        """Its picture goes with it, and stays only with the part that it shows. Who was there follows their parts."""
        ids = await self._ids(
            Activity,
            self._whole,
            ["sightings", "picture"],
            lambda row: not self.deleted.isdisjoint([row["id"], row["picture"], *row["sightings"]]),
        )
        activities = await self._store.get(Activity, sorted(ids))
        shown = {one.id: one.start for one in await self._store.get(Picture, [one.picture for one in activities])}
        for activity in activities:
            parts = self._parts.get(activity.id, [] if activity.id in self.deleted else [activity])
            if not parts and activity.picture in shown:
                self.deleted.add(activity.picture)
            there = tuple(filter(None, (self._part_at(key, activity.start) for key in activity.sightings)))
            time = -inf if activity.picture in self.deleted else shown.get(activity.picture, -inf)
            for part in parts:
                rest = replace(part, sightings=there)  # type: ignore[call-arg]
                is_shown = time > -inf and (len(parts) == 1 or part.start <= time <= part.end)
                self.replacements[part.id] = rest if is_shown else without_picture(rest)

    def _part_at(self, sighting: str, time: float) -> str | None:
        """The id of what remains of a sighting at that time, or nearest to it."""
        if sighting not in self.deleted:
            return sighting
        parts = self._parts.get(sighting, ())
        return min(parts, key=lambda part: max(part.start - time, time - part.end)).id if parts else None

    async def _follow_sources(self) -> None:
        lost = self._fully_deleted()
        self._drop(await self._ids(KeyFrame, self._whole, ["picture"], lambda row: row["picture"] in lost))
        lost = self._fully_deleted()
        # A served model writes each caption with the one before in sight. That is followed one step, or all would go.
        for kind in (Caption, Reflection, Account, Mark):
            self._drop(await self._ids(kind, self._whole, ["sources"], lambda row: not lost.isdisjoint(row["sources"])))
        shots = await self._ids(Scene, self._whole, ["sources"], lambda row: not lost.isdisjoint(row["sources"]))
        for scene in await self._store.get(Scene, sorted(shots - self._fully_deleted())):
            frames = tuple(key for key in scene.key_frames if key not in lost)
            parts = self._parts.get(scene.id, [scene])
            self._drop({scene.id})
            updated = (replace(part, key_frames=frames, sources=frames, vector=None) for part in parts)  # type: ignore[call-arg]
            self.replacements |= {part.id: part for part in updated if frames}
        # The rest of a sentence may not say what the whole did.
        void = self._fully_deleted() | {key for key in self._parts if key.startswith("utterance.")}
        for fact, nodes in ((Edge, ["subject", "object"]), (State, ["entity"])):
            self._drop(await self._ids(fact, self._whole, ["sources", *nodes], self._depends_on(void, nodes)))
        for state in await without_pictures(self._store, self._whole, lost):
            parts = self._parts.get(state.id, [] if state.id in self.deleted else [state])
            self.replacements |= {part.id: without_picture(part) for part in parts if isinstance(part, ZoneState)}

    async def _follow_episodes(self) -> None:
        video, lost = self._redaction.video, self._fully_deleted()

        def is_affected(row: Row) -> bool:
            rests = not (lost.isdisjoint(row["sources"]) and self._entities.isdisjoint(row.get("entities", ())))
            return rests or row["id"] in self._named or video.touches(row["start"], row["end"])

        episodes = await self._rows(Episode, self._whole, ["sources", "entities"], is_affected)
        self.episode_spans = [(row["start"], row["end"]) for row in episodes]
        episode_spans = {row["id"] for row in episodes}
        lost |= episode_spans
        # First the hours, and then the days that are made of them.
        for _ in range(2):
            digests = await self._rows(Digest, self._whole, ["sources"], is_affected)
            lost |= {row["id"] for row in digests}
        self.deleted |= episode_spans | {row["id"] for row in digests}
        # A link says why, in the words of the episode that it leads to.
        linked = await self._ids(
            Episode, self._whole, ["links"], lambda row: any(link["episode"] in episode_spans for link in row["links"])
        )
        for episode in await self._store.get(Episode, sorted(linked - episode_spans)):
            links = tuple(link for link in episode.links if link.episode not in episode_spans)
            self.replacements[episode.id] = replace(episode, links=links)

    async def _leave_gaps(self) -> None:
        recorded = (await self._store.extents()).get(self._stream)
        for (stream, sense), span in (await self._store.spans()).items():
            if stream == self._stream and recorded:
                for start, end in getattr(self._redaction, sense) & IntervalSet([(span.start, inf)]):
                    key = record_id(Coverage, stream, start, f"{sense}-forgotten-{round(end * 1000)}")
                    self.replacements[key] = Coverage(
                        id=key, stream=stream, start=start, end=end, sense=sense, gap="forgotten", live=span.live
                    )

    async def _give_up_backfill(self) -> None:
        """Of each gap that could add to these entities, since nothing is kept by which to know them again."""
        if not (entities := await self._store.get(Entity, sorted(self._entities))):
            return
        gaps = [one for one in await self._store.skim(Coverage, self._whole, {"gap": ["shed"]}) if one.backfill]
        # A name, or what a served model picks out, may come up in either sense and at any time.
        if all(is_anonymous(one) and one.made_by != "served" for one in entities):
            # Looks are matched over a day, and what one gap shows could be matched in the next.
            spans = self._redaction.sight | ((gap.start, gap.end) for gap in gaps if gap.sense == "sight")
            chains = IntervalSet((start - DAY_SECONDS / 2, end + DAY_SECONDS / 2) for start, end in spans)
            reach = IntervalSet(chain for chain in chains if self._redaction.sight.touches(*chain))
            speaks = any(map(is_speaker, entities))
            gaps = [gap for gap in gaps if (reach.touches(gap.start, gap.end) if gap.sense == "sight" else speaks)]
        self.replacements |= {gap.id: replace(gap, backfill=None) for gap in gaps}

    def _fully_deleted(self) -> set[str]:
        """The ids of which no part stays."""
        return self.deleted - self.replacements.keys()

    def _drop(self, ids: set[str]) -> None:
        self.deleted |= ids
        for key in ids:
            for part in self._parts.pop(key, ()):
                self.replacements.pop(part.id, None)

    def _depends_on(self, sources: set[str], nodes: list[str]) -> Callable[[Row], bool]:
        return lambda row: not sources.isdisjoint(row["sources"]) or any(row[one] in self._entities for one in nodes)

    async def _ids(self, kind: type[Record], window: Window, more: list[str], fits: Callable[[Row], bool]) -> set[str]:
        return {row["id"] for row in await self._rows(kind, window, more, fits)}

    async def _rows(
        self, kind: type[Record], window: Window, more: list[str], fits: Callable[[Row], bool]
    ) -> list[Row]:
        rows = await self._store.fields(kind, window, ["id", "start", "end", *more])
        return await asyncio.to_thread(lambda: list(filter(fits, rows)))


def _is_inside(intervals: IntervalSet, row: Row) -> bool:
    return intervals.holds(row["start"], row["end"])
