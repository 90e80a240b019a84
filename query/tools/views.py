"""The pictures that a question can be put to: key frames, crops of sightings, and frames from the clip buffer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

import numpy as np

from framelore.config.streams import Polygon
from framelore.ingest.codec.transform import draw_masks
from framelore.ingest.keyframes.selector import REVISE_SECONDS
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Crop, KeyFrame
from framelore.memory.views.pictures import masked_images
from framelore.models.skills import Box, Image, Vector
from framelore.query.types.context import Citation, Scope
from framelore.query.types.references import FrameRef

MASKED_SHARE = 0.25
"""A crop is withheld once so much of its subject lies under a mask."""

T = TypeVar("T")
StreamRange = tuple[str, float, float]
"""A stream, a start and an end."""


@dataclass(frozen=True)
class FrameView:
    stream: str
    start: float
    end: float
    """A key frame stands for the picture until then."""
    kind: Literal["key frame", "crop", "clip frame", "close-up"]
    picture: str | None = None
    """A stored picture's id."""
    vector: Vector | None = field(default=None, compare=False, repr=False)
    image: Image | None = field(default=None, compare=False, repr=False)
    box: Box | None = None
    """Where in the frame a stored crop's subject is."""

    @property
    def ref(self) -> FrameRef:
        return FrameRef(self.picture) if self.picture else FrameRef.at(self.stream, self.start)

    def cite(self, text: str) -> Citation:
        return Citation(self.stream, self.start, self.end, "frame", text, self.picture)


def to_view(record: KeyFrame | Crop) -> FrameView:
    if isinstance(record, Crop):
        return FrameView(record.stream, record.start, record.end, "crop", record.picture, record.vector, box=record.box)
    return FrameView(record.stream, record.start, record.end, "key frame", record.picture, record.vector)


def evenly(items: Sequence[T], count: int) -> list[T]:
    """The middles of so many equal parts."""
    if len(items) <= count:
        return list(items)
    return [items[int((index + 0.5) * len(items) / count)] for index in range(count)]


def even_times(start: float, end: float, count: int) -> list[float]:
    return [start + (index + 0.5) * (end - start) / count for index in range(count)]


async def key_views(scope: Scope, interval: StreamRange | None = None) -> list[FrameView]:
    """Every key frame of the interval, or else of the window."""
    window = scope.window
    if interval:
        window = replace(window, streams=interval[:1], since=interval[1], until=min(interval[2], window.until))
    frames = await scope.store.read(KeyFrame, window)
    # One that only touches the start has just been replaced by the next.
    return [to_view(frame) for frame in frames if frame.end > window.since or frame is frames[-1]]


async def without_key_frames(scope: Scope, stream: str) -> IntervalSet:
    """What the stream saw, and has no key frame of any more."""
    own = scope.during(streams=(stream,))
    kept = sorted((row["start"], row["end"]) for row in await own.store.fields(KeyFrame, own.window, ["start", "end"]))
    # The last may still be open, and its stored end stale.
    kept += [(start, end + REVISE_SECONDS) for start, end in kept[-1:]]
    return IntervalSet((part.start, part.end) for part in await own.covered("sight")) - IntervalSet(kept)


async def clip_views(scope: Scope, stream: str, times: Sequence[float]) -> list[FrameView]:
    """Those that the clip buffer still holds."""
    frames = await scope.resources.footage.frames(stream, times)
    moments = [min(frame.time, scope.window.at) for frame in frames]
    views = (FrameView(stream, t, t, "clip frame", image=frame.image) for t, frame in zip(moments, frames, strict=True))
    return list(dict.fromkeys(views))


async def image_of(scope: Scope, view: FrameView) -> Image | None:
    if view.image is not None or view.picture is None:
        return view.image
    if view.kind == "crop" and is_withheld(scope.settings.stream(view.stream).masks, view.box):
        return None
    return (await masked_images(scope.store, [view.picture])).get(view.picture)


def is_withheld(masks: Sequence[Polygon], box: Box | None) -> bool:
    """Of a stored crop, whose subject is in that box."""
    return bool(masks) and (box is None or draw_masks(masks, 32, 32, box).mean() > MASKED_SHARE)


async def with_vectors(scope: Scope, views: Sequence[FrameView]) -> list[FrameView]:
    images = [view.image for view in views if view.vector is None and view.image is not None]
    vectors = iter(await scope.models.embed_images(images) if images else ())
    filled = (replace(v, vector=next(vectors)) if v.vector is None and v.image is not None else v for v in views)
    return [view for view in filled if view.vector is not None]


def most_typical(views: Sequence[FrameView]) -> FrameView:
    """The one closest to what was on screen for longest."""
    vectors = vectors_of(views)
    return views[int((vectors @ (np.array([1 + view.end - view.start for view in views]) @ vectors)).argmax())]


def vectors_of(views: Sequence[FrameView]) -> Vector:
    return np.array([view.vector for view in views], np.float32)
