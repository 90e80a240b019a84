"""What passes between the steps of a sweep."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, TypeVar

from framelore.memory.types.records import Caption, Scene
from framelore.memory.views.coverage import covered
from framelore.query.tools.passages import Passage, read_interval
from framelore.query.tools.views import FrameView, key_views
from framelore.query.types.context import Citation, QueryContext

WINDOW_SECONDS = 10.0
"""The length of a shot where there is only sound."""

T = TypeVar("T")
Operation = Literal["sum", "merge", "select"]


@dataclass(frozen=True)
class Shot:
    """A scene, with all that memory holds of it."""

    stream: str
    start: float
    end: float
    views: tuple[FrameView, ...] = ()
    captions: tuple[str, ...] = ()
    sentences: tuple[Passage, ...] = ()

    @property
    def middle(self) -> FrameView | None:
        middle = (self.start + self.end) / 2
        return min(self.views, key=lambda view: max(view.start - middle, middle - view.end), default=None)


@dataclass(frozen=True)
class Mark:
    """A place that the map found to bear on the question."""

    citation: Citation
    confidence: int
    """From 1 to 5."""
    entities: tuple[str, ...] = ()
    view: FrameView | None = None
    lift: float = 0


@dataclass(frozen=True)
class SweepSpan:
    marks: tuple[Mark, ...]

    @property
    def citation(self) -> Citation:
        return replace(self.marks[0].citation, end=max(mark.citation.end for mark in self.marks))


@dataclass(frozen=True)
class Reduction:
    operation: Operation
    spans: tuple[SweepSpan, ...]


@dataclass(frozen=True)
class Probe:
    span: SweepSpan
    count: int
    """How often what is sought occurs in the span. 0 where a close look does not bear it out."""
    seen: str = ""
    signals: int = 1


async def shots_of(context: QueryContext) -> list[Shot]:
    """Every scene of the window. What no scene covers yet is cut at its key frames, or evenly where it has none."""
    store, shots = context.resources.store, []
    for stream in context.window.streams:
        window = replace(context.window, streams=(stream,))
        views = await key_views(context, (stream, window.since, window.until))
        scenes, captions = await store.read(Scene, window), await store.read(Caption, window)
        sentences = [
            p.part(s) for p in await read_interval(context, stream, window.since, window.until) for s in p.sentences
        ]
        reached = max((scene.end for scene in scenes), default=window.since)
        cuts = {window.since, *(scene.start for scene in scenes), *(v.start for v in views if v.start >= reached)}
        if not await covered(store, window, "sight"):
            cuts |= {one.start - (one.start - window.since) % WINDOW_SECONDS for one in sentences}
        starts = sorted(cut for cut in cuts if cut >= window.since)
        seen = _by_shot(starts, [(view.start, view) for view in views])
        told = _by_shot(starts, [(caption.start, caption.text) for caption in captions])
        said = _by_shot(starts, [(sentence.start, sentence) for sentence in sentences])
        for index, (start, end) in enumerate(zip(starts, [*starts[1:], window.until], strict=True)):
            if index in seen or index in told or index in said:
                shots.append(Shot(stream, start, end, seen.get(index, ()), told.get(index, ()), said.get(index, ())))
    return shots


def _by_shot(starts: Sequence[float], timed: Sequence[tuple[float, T]]) -> dict[int, tuple[T, ...]]:
    groups = groupby(timed, lambda pair: max(0, bisect_right(starts, pair[0]) - 1))
    return {index: tuple(item for _, item in group) for index, group in groups}
