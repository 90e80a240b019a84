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
from framelore.query.admission import Ticket
from framelore.query.agent.exhibits import Exhibits
from framelore.query.agent.verdicts import ANSWER, Verdict, asked_of, to_result
from framelore.query.embedded.answering import answer
from framelore.query.evaluation.ablations import MemoryView, without_footage
from framelore.query.tools.frames import even_views
from framelore.query.tools.views import FrameView, clip_views, even_times, with_vectors
from framelore.query.types.context import Asking, QueryContext, Result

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


async def from_even_frames(context: QueryContext, count: int, every_route: bool) -> Result:
    window = context.window
    if context.resources.served.limits("answer", window.streams):
        result = await by_model(context, count) or Result("The model gave no answer.", known=False)
        return replace(result, method=METHOD)
    times = even_times(window.since, window.until, count)
    views = [view for stream in window.streams for view in await clip_views(context, stream, times)]
    context.report(METHOD, f"Took {len(views)} even frames.", [view.ref for view in views])
    frames = await asyncio.to_thread(_as_key_frames, await with_vectors(context, views), window.until)
    resources = without_footage(context.resources)
    context.resources = replace(resources, store=_WithFrames(resources.store, frames))
    context.query = context.query.model_copy(update={"operation": "open", "subjects": []})
    return replace(await answer(context, Ticket(), every_route), method=METHOD)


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


async def by_model(asking: Asking, count: int) -> Result | None:
    exhibits = Exhibits(asking, METHOD)
    exhibits.add(asked_of(asking))
    await exhibits.add_frames(await even_views(asking, count))
    verdict = await exhibits.ask(ANSWER, Verdict, stated=True)
    return to_result(asking, exhibits, verdict) if verdict else None
