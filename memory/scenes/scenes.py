"""Scenes, after MR. Video: windows of about 10 s, split at cuts and merged across an edge where nothing changes."""

from dataclasses import replace
from math import inf

import numpy as np

from framelore.config.settings import Settings
from framelore.ingest.types.observations import KeyFrame, record_id
from framelore.memory.store.store import Store
from framelore.memory.types.records import Scene
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import SEAM, SightCursor

WINDOW_SECONDS = 10.0
# The age in seconds at which each kind of change ends a scene. Lower follows the action closely, in more rows: a
# flash gives two cuts, and a group gives one arrival after another.
SPLIT_AGE = {"first": 0.0, "cut": 0.5, "arrival": 3.0, "departure": WINDOW_SECONDS, "drift": WINDOW_SECONDS}
# The cosine from which a window ends as it began, and is merged with the next. Higher gives more scenes.
UNCHANGED_COSINE = 0.95


class SceneCutter:
    """Groups key frames into scenes. The last stays open until a change ends it. Methods return what they close."""

    def __init__(self, stream: str, follow_changes: bool) -> None:
        self._stream = stream
        self._follow_changes = follow_changes
        self._frames: list[KeyFrame] = []
        self._start = self.end = -inf

    def open(self, start: float, frame: KeyFrame) -> None:
        """Begin a scene with the key frame that stands for the picture at that time."""
        self._frames, self._start, self.end = [frame], start, start

    def add(self, frame: KeyFrame) -> list[Scene]:
        if self._frames and frame.start <= self._frames[-1].start:
            return []
        closed = self.reach(frame.start)
        age = SPLIT_AGE[frame.reason] if self._follow_changes or frame.reason == "first" else WINDOW_SECONDS
        if not self._frames or frame.start >= self._start + age:
            closed += self.close()
            self.open(frame.start, frame)
        else:
            self._frames.append(frame)
        return closed

    def reach(self, time: float) -> list[Scene]:
        """The picture was watched up to this time, with no further key frame."""
        closed = []
        while self._frames and (edge := self._start + WINDOW_SECONDS) < time and self._splits_at_edge():
            standing, self.end = self._frames[-1], edge
            closed += self.close()
            self.open(edge, standing)
        self.end = time
        return closed

    def close(self) -> list[Scene]:
        closed = [replace(scene, closed=True) for scene in self.peek()]
        self._frames = []
        return closed

    def peek(self) -> list[Scene]:
        if not self._frames:
            return []
        vectors = [frame.vector for frame in self._frames if frame.vector is not None]
        total = np.sum(vectors, axis=0)
        ids = tuple(frame.id for frame in self._frames)
        scene = Scene(
            id=record_id(Scene, self._stream, self._start),
            stream=self._stream,
            start=self._start,
            end=self.end,
            vector=total / np.linalg.norm(total) if np.any(total) else None,
            # Not its end, or a scene that stays still for an hour would be hidden all that hour.
            known_at=max(self._start, self._frames[-1].start),
            sources=ids,
            key_frames=ids,
            closed=False,
        )
        return [scene]

    def _splits_at_edge(self) -> bool:
        first, last = self._frames[0], self._frames[-1]
        if not self._follow_changes:
            return True
        if last is first:
            return False
        if last.reason != "drift" or first.vector is None or last.vector is None:
            return True
        return float(first.vector @ last.vector) < UNCHANGED_COSINE


class Scenes:
    """A Layer. With `memory.scenes` off, its scenes are fixed windows."""

    def __init__(self, stream: str, settings: Settings, store: Store) -> None:
        self._stream = stream
        self._store = store
        self._cutter = SceneCutter(stream, settings.memory.scenes)
        self._sight: SightCursor | None = None

    async def advance(self, until: float) -> None:
        self._sight = self._sight or SightCursor(self._store, self._stream, await self._resume(until))
        cutter = self._cutter
        for interval in await self._sight.advance(until):
            closed = cutter.close() if interval.start > cutter.end + SEAM else []
            for frame in await self._store.read(KeyFrame, Window((self._stream,), interval.start, interval.end)):
                if interval.start <= frame.start < interval.end:
                    closed += cutter.add(frame)
            await self._store.put([*closed, *cutter.reach(interval.end), *cutter.peek()])

    async def finish(self, until: float) -> None:
        await self.advance(until)
        await self._store.put(self._cutter.close())

    async def _resume(self, until: float) -> float:
        for scene in await self._store.latest(Scene, Window((self._stream,), until=until), 1):
            if scene.closed and scene.end <= until:
                return scene.end
            for frame in await self._store.get(KeyFrame, scene.key_frames[:1]):
                self._cutter.open(scene.start, frame)
            return scene.start
        return -inf
