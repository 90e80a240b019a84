"""The uniform-sampling baseline, with no memory: a question is put to evenly spaced frames of its window alone."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace

from framelore.ingest.codec.probe import MediaFile
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage, KeyFrame, Picture, Record, Recording, record_id
from framelore.memory.store.schema import R
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.models.skills import Vector
from framelore.query.agent.prompt_items import ask_verdict, frame_items, frames_allowed, to_result
from framelore.query.embedded.choices import choose
from framelore.query.evaluation.ablations import MemoryView, without_footage
from framelore.query.grammar.focus import find_focus
from framelore.query.old.auto import vetted
from framelore.query.old.explore import judge
from framelore.query.tools.views import FrameView, clip_views, even_times, report, with_vectors
from framelore.query.types.context import QueryContext, Result

METHOD = "even frames"
DEFAULT_FRAMES = 11
"""As many as `explore` takes at most."""


def bare_records(stream: str, file: MediaFile, start: float) -> list[Record]:
    """All that is stored of a video that no model has seen: where it is, and that its frames can be had."""
    end, path = start + file.duration, str(file.path)
    sense: Sense = "sight" if "sight" in file.senses else "hearing"
    recording_id, coverage_id = (record_id(kind, stream, start) for kind in (Recording, Coverage))
    return [
        Recording(id=recording_id, stream=stream, start=start, end=end, path=path, fingerprint=file.fingerprint),
        Coverage(id=coverage_id, stream=stream, start=start, end=end, sense=sense),
    ]


async def from_even_frames(context: QueryContext, count: int) -> Result:
    window = context.window
    times = even_times(window.since, window.until, frames_allowed(context, count) or count)
    views = [view for stream in window.streams for view in await clip_views(context, stream, times)]
    report(context, METHOD, f"Took {len(views)} even frames.", views)
    context.resources = without_footage(context.resources)
    result = await _served(context, views)
    if result is None or (context.question.options and result.choice is None):
        views = await with_vectors(context, views)
        frames = await asyncio.to_thread(_as_key_frames, views, window.until)
        context.resources = replace(context.resources, store=_WithFrames(context.resources.store, frames))
    if result is None:
        focus = find_focus(context.parse, context.plan.yes_no)
        result = (await judge(context, focus, views[-1:] if context.plan.now else views, last=True)).result
    return replace(vetted(context, await choose(context, result)), method=METHOD)


async def _served(context: QueryContext, views: Sequence[FrameView]) -> Result | None:
    if not (views and frames_allowed(context, len(views))):
        return None
    prompt_items = await frame_items(context, METHOD, views)
    verdict = await ask_verdict(context, "", prompt_items)
    return to_result(context, verdict, prompt_items) if verdict else None


def _as_key_frames(views: Sequence[FrameView], until: float) -> list[Record]:
    records: list[Record] = []
    for view, end in zip(views, [*(view.start for view in views[1:]), until], strict=False):
        assert view.image is not None
        key = view.ref.id
        picture = Picture(id=key, stream=view.stream, start=view.start, end=end, jpeg=to_jpeg(view.image))
        frame = KeyFrame(
            id=key, stream=view.stream, start=view.start, end=end, reason="drift", picture=key, vector=view.vector
        )
        records += [picture, frame]
    return records


class _WithFrames(MemoryView):
    """The embedded steps seek their pictures in a store, so the even frames stand as its key frames."""

    def __init__(self, store: Store, records: Sequence[Record]) -> None:
        super().__init__(store)
        self._records = records

    async def get(self, kind: type[R], ids: Iterable[str]) -> list[R]:
        return [record for key in ids for record in self._records if isinstance(record, kind) and record.id == key]

    async def read(self, kind: type[R], window: Window) -> list[R]:
        own = [record for record in self._records if isinstance(record, kind)]
        inside = [record for record in own if record.end >= window.since and record.start <= window.until]
        return inside or await super().read(kind, window)

    async def latest(self, kind: type[R], window: Window, limit: int) -> list[R]:
        return (await self.read(kind, window))[::-1][:limit][::-1]

    async def nearest(self, kind: type[R], vector: Vector, window: Window, limit: int) -> list[tuple[R, float]]:
        scored = [(one, float(one.vector @ vector)) for one in await self.read(kind, window) if one.vector is not None]
        return sorted(scored, key=lambda pair: -pair[1])[:limit]
