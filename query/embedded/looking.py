"""Finds the pictures most like a phrase, and puts questions on them to the small vision model."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from framelore.ingest.types.geometry import around
from framelore.ingest.types.images import crop
from framelore.ingest.types.observations import KeyFrame
from framelore.memory.scenes.monochrome import is_monochrome
from framelore.models.skills import Box
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS, TOLERATED_GAP_SHARE, lacking
from framelore.query.tools.frames import even_views, varied_views
from framelore.query.tools.phrase_scorer import LIKELY, measure
from framelore.query.tools.views import FrameView, StreamRange, image_of, to_view, with_vectors, without_key_frames
from framelore.query.types.context import QueryContext, total_seconds

CANDIDATES = 32
"""Key frames that are fetched by their vectors."""
CLIP_FRAMES = 6
"""Of the clip buffer, where no key frame is like the phrase. Each costs a fifth of a second."""
CLOSE_UP = 0.45
"""Its side, as a share of the frame's. Nine of them overlap, so that little is cut in two."""
MAX_ANSWER_TOKENS = 12

Ranking = list[tuple[FrameView, float]]
"""Views with their lifts, best first."""


@dataclass(frozen=True)
class Found:
    frames: Ranking
    close_ups: Ranking

    @property
    def lift(self) -> float:
        return max(self.frames[0][1], self.close_ups[0][1])


async def rank_frames(context: QueryContext, phrase: str) -> Ranking:
    """The newest frames for "now". Where the question names a zone, only that part of them."""
    scorer, window = await measure(context.models, [phrase]), context.window
    if context.query.now:
        return scorer.rank(await _in_zone(context, await even_views(context, len(window.streams))))
    stored = await context.store.nearest(KeyFrame, scorer.phrases[0], window, CANDIDATES)
    # A key frame from before the window stands for its start.
    views = [replace(to_view(frame), start=max(frame.start, window.since)) for frame, _ in stored]
    ranked = scorer.rank(await _in_zone(context, views))
    if not ranked or ranked[0][1] < LIKELY or context.query.moment:
        more = await _in_zone(context, [view for view in await even_views(context, CLIP_FRAMES) if view not in views])
        ranked = scorer.rank(more if context.query.moment and more else [*(view for view, _ in ranked), *more])
    return ranked


async def find(context: QueryContext, phrase: str) -> Found | None:
    """A small thing is lost in the vector of a whole frame, and stands out in that of a part."""
    if not (frames := await rank_frames(context, phrase)):
        return None
    is_instant = context.query.now or context.query.moment
    others = [] if is_instant else await _in_zone(context, await varied_views(context, 2))
    starts, parts = (0, (1 - CLOSE_UP) / 2, 1 - CLOSE_UP), []
    for view in list(dict.fromkeys([frames[0][0], *others]))[:2]:
        if (image := await image_of(context, view)) is not None:
            boxes = (Box(x, y, x + CLOSE_UP, y + CLOSE_UP) for x, y in product(starts, repeat=2))
            parts += [replace(view, kind="close-up", image=crop(image, box), vector=None) for box in boxes]
    scorer = await measure(context.models, [phrase])
    return Found(frames, scorer.rank(await with_vectors(context, parts))) if parts else None


async def _in_zone(context: QueryContext, views: Sequence[FrameView]) -> list[FrameView]:
    if not (zone := next((subject.zone for subject in context.query.subjects), None)):
        return await with_vectors(context, views)
    cut = []
    for view in views[:CLIP_FRAMES]:
        polygon = context.settings.stream(view.stream).zones.get(zone)
        if polygon and (image := await image_of(context, view)) is not None:
            cut.append(replace(view, image=crop(image, around([Box(x, y, x, y) for x, y in polygon])), vector=None))
    return await with_vectors(context, cut)


async def chance_of_yes(context: QueryContext, view: FrameView, question: str) -> float:
    """Even where the picture is gone."""
    if (image := await image_of(context, view)) is None:
        return 0.5
    chance = await context.models.chance_of_yes(image, question)
    context.report("look", f"Asked the vision model “{question}” of a {view.kind}: {chance:.2f}", [view.ref])
    return chance


async def reply_to(context: QueryContext, view: FrameView, question: str) -> str:
    """Its first sentence."""
    if (image := await image_of(context, view)) is None:
        return ""
    reply = await context.models.describe([image], question, MAX_ANSWER_TOKENS)
    context.report("look", f"Asked the vision model “{question}” of a {view.kind}: {reply}", [view.ref])
    return reply.strip().removeprefix("Answer:").partition(".")[0].partition("\n")[0].strip(" ,")


async def lacks_colour(context: QueryContext, frame: FrameView) -> bool:
    image = await image_of(context, frame)
    return image is not None and await asyncio.to_thread(is_monochrome, image)


async def without_pictures(context: QueryContext) -> tuple[StreamRange, ...] | None:
    """What has neither key frames nor video any more. None unless that and the gaps are too much for a "no"."""
    bare = [(stream, *part) for stream in context.window.streams for part in await without_key_frames(context, stream)]
    gone = [one for one in bare if not context.resources.footage.shows(one[0], (one[1] + one[2]) / 2)]
    watched = await context.covered("sight")
    missed = total_seconds(await lacking(context, "sight"))
    whole, lost = missed + total_seconds(watched), missed + sum(b - a for _, a, b in gone)
    return tuple(gone) if lost > max(NOTABLE_GAP_SECONDS, TOLERATED_GAP_SHARE * whole) else None
