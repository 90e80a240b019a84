"""Finds where a claim is on screen: in the key frames, and failing that between them, in the clip buffer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from framelore.ingest.keyframes.selector import REVISE_SECONDS
from framelore.ingest.types.images import crop
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import KeyFrame
from framelore.memory.views.coverage import covered
from framelore.models.skills import Box
from framelore.query.embedded.visual_checks import Support, weigh
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS, TOLERATED_GAP_SHARE, lacking
from framelore.query.tools.phrase_scorer import LIKELY, measure
from framelore.query.tools.views import (
    FrameView,
    StreamRange,
    clip_views,
    even_times,
    image_of,
    key_views,
    nearest_views,
    report,
    with_vectors,
)
from framelore.query.types.context import QueryContext
from framelore.query.types.query import Claim

CANDIDATES = 32
"""Key frames, and as many crops, that are fetched by their vectors."""
CLIP_FRAMES = 8
"""Frames from the clip buffer that one question embeds. Each costs a fifth of a second."""
CLIP_STEP_SECONDS = 1.0
"""They are no closer than this."""
SHORT_WINDOW_SECONDS = 20.0
"""A question about so short a time is about its very frames, not the key frame that stands for them."""
NEAR_BEST_LIFT = 2.5
"""A view within this much of the best lift shows the same thing."""
ADJACENT_SECONDS = 0.5
"""Views closer than this follow one another."""


@dataclass(frozen=True)
class Search:
    support: Support | None
    """None where there was no picture at all."""
    views: tuple[FrameView, ...]
    expired: tuple[StreamRange, ...] = ()
    """The video that would have been searched next, had it been kept."""
    lost: bool = False
    """Too much of the window has no pictures any more for a "no"."""


async def newest_views(context: QueryContext) -> list[FrameView]:
    """The last frame of each stream."""
    views = []
    for stream in context.window.streams:
        at = context.window.until
        fresh = await clip_views(context, stream, [at])
        views += fresh or (await key_views(context, (stream, at - ADJACENT_SECONDS, at)))[-1:]
    return await with_vectors(context, await in_region(context, views))


async def stored_views(context: QueryContext, phrase: str) -> list[FrameView]:
    """The stored pictures most like the phrase."""
    if context.query.now:
        return await newest_views(context)
    scorer = await measure(context.resources.models, [phrase])
    return await in_region(context, await nearest_views(context, scorer.phrases[0], CANDIDATES))


async def in_region(context: QueryContext, views: Sequence[FrameView]) -> list[FrameView]:
    """Where the question names a zone, the first few whole frames are cut down to it."""
    if not (zone := next((subject.zone for subject in context.query.subjects), None)):
        return list(views)
    cut = []
    for view in [view for view in views if view.kind != "crop"][:CLIP_FRAMES]:
        polygon = context.resources.settings.stream(view.stream).zones.get(zone)
        if polygon and (image := await image_of(context, view)) is not None:
            across, down = zip(*polygon, strict=True)
            part = crop(image, Box(min(across), min(down), max(across), max(down)))
            cut.append(replace(view, image=part, vector=None, part=-1))
    return await with_vectors(context, cut)


async def buffered_views(context: QueryContext) -> tuple[list[FrameView], tuple[StreamRange, ...]]:
    """Frames that memory did not keep, spread over what was watched, and the intervals whose clips are gone."""
    watched = await covered(context.resources.store, context.window, "sight")
    total = sum(part.end - part.start for part in watched)
    count = max(1, min(CLIP_FRAMES, round(total / CLIP_STEP_SECONDS)))
    places, views, expired = even_times(0, total, count), [], []
    for part in watched:
        times = [part.start + place for place in places if 0 <= place <= part.end - part.start]
        places = [place - (part.end - part.start) for place in places]
        held = await clip_views(context, part.stream, times)
        views += held
        if times and not held:
            expired.append((part.stream, part.start, part.end))
    views = await with_vectors(context, await in_region(context, views))
    report(context, "look", f"Searched {len(views)} frames of the clip buffer.", views)
    return views, tuple(expired)


async def _lacks_pictures(context: QueryContext) -> bool:
    """Over the tolerated share was missed, or has neither key frames nor video any more."""
    store, window, shows = context.resources.store, context.window, context.resources.footage.shows
    watched = await covered(store, window, "sight")
    gone = unwatched = sum(gap.end - gap.start for gap in await lacking(context, "sight"))
    for stream in window.streams:
        frames = await store.fields(KeyFrame, replace(window, streams=(stream,)), ["start", "end"])
        kept = [(row["start"], row["end"]) for row in frames]
        # The last may still be open, and its stored end stale.
        kept += [(start, end + REVISE_SECONDS) for start, end in sorted(kept)[-1:]]
        bare = IntervalSet((part.start, part.end) for part in watched if part.stream == stream) - IntervalSet(kept)
        gone += sum(end - start for start, end in bare if not shows(stream, (start + end) / 2))
    return gone > max(
        NOTABLE_GAP_SECONDS, TOLERATED_GAP_SHARE * (unwatched + sum(one.end - one.start for one in watched))
    )


def is_short(context: QueryContext) -> bool:
    return context.window.until - context.window.since <= SHORT_WINDOW_SECONDS


async def search(context: QueryContext, claim: Claim) -> Search:
    views = await stored_views(context, claim.phrase)
    support = await weigh(context, claim, views, looks=0)
    expired: tuple[StreamRange, ...] = ()
    if not (support and (support.shown or support.signals)) and not context.query.now:
        more, expired = await buffered_views(context)
        views += more
    if not (support and support.shown):
        support = await weigh(context, claim, views)
    if (support and support.shown) or context.query.now:
        return Search(support, tuple(views))
    return Search(support, tuple(views), expired, await _lacks_pictures(context))


async def matching_runs(context: QueryContext, claim: Claim, found: Search) -> list[FrameView]:
    """Each run of views that shows the claim about as well as the best, as its first view, earliest first."""
    if not (found.support and found.support.shown):
        return []
    ranked = (await measure(context.resources.models, [claim.phrase])).rank(found.views)
    least = max(LIKELY, found.support.lift - NEAR_BEST_LIFT)
    return join_runs([found.support.view, *(view for view, lift in ranked if lift >= least)])


def join_runs(views: Sequence[FrameView]) -> list[FrameView]:
    """Views that follow one another become one: the first, stretched to the end of the last."""
    runs: list[FrameView] = []
    for view in sorted(views, key=lambda view: (view.stream, view.start, view.kind == "crop")):
        if runs and runs[-1].stream == view.stream and view.start <= runs[-1].end + ADJACENT_SECONDS:
            runs[-1] = replace(runs[-1], end=max(runs[-1].end, view.end))
        else:
            runs.append(view)
    return sorted(runs, key=lambda view: view.start)
