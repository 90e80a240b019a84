"""What a sweep goes through: the window's scenes, cut to a size that any prompt holds, and the time that they lack."""

import textwrap
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import inf

from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import ScreenText
from framelore.memory.types.records import Caption, Scene
from framelore.query.agent.exhibits import MAX_TEXT
from framelore.query.tools.calls import Item
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS, unwatched
from framelore.query.tools.passages import read_interval
from framelore.query.tools.views import FrameView, StreamRange, key_views, without_key_frames
from framelore.query.types.context import Citation, Scope

MAX_SECONDS = 30.0
"""What happens later in a scene than this starts a new shot, since one frame would not show it."""


@dataclass(frozen=True)
class Shot:
    item: Item
    """With all its words, and no image yet."""
    view: FrameView | None
    lines: Sequence[Item]


async def shots_of(scope: Scope) -> list[Shot]:
    """By stream and time. Each key frame, sentence, caption and text on screen is in exactly one."""
    store, shots = scope.store, list[Shot]()
    for stream in scope.window.streams:
        window = replace(scope.window, streams=(stream,))
        views = {view.cite(""): view for view in await key_views(replace(scope, window=window))}
        passages = await read_interval(scope, stream, window.since, window.until)
        said = [one.part(sentence).cite() for one in passages for sentence in one.sentences]
        said += [Item.of(one, "caption").citation for one in await store.read(Caption, window)]
        said += [Item.of(one, "screen_text").citation for one in await store.read(ScreenText, window)]
        lines = [replace(one, text=text) for one in said for text in textwrap.wrap(one.text, MAX_TEXT)]
        scenes = await store.read(Scene, window)
        # What no scene covers yet is cut at its key frames.
        reached = max((scene.end for scene in scenes), default=-inf)
        cuts = sorted([*(scene.start for scene in scenes), *(one.start for one in views if one.start >= reached)])
        groups: list[list[Citation]] = []
        for one in sorted([*views, *lines], key=lambda one: one.start):
            began = groups[-1][0].start if groups else -inf
            ended = one.start - began > MAX_SECONDS or bisect_right(cuts, began) != bisect_right(cuts, one.start)
            if ended or sum(len(each.text.encode()) for each in (*groups[-1], one)) > MAX_TEXT:
                groups.append([])
            groups[-1].append(one)
        for group, following in zip(groups, [*(group[0].start for group in groups[1:]), inf], strict=False):
            start, end = max(group[0].start, window.since), min(following, window.until, max(one.end for one in group))
            own, key = [views[one] for one in group if one in views], f"shot.{len(shots)}"
            middle = own[len(own) // 2] if own else None
            words = [Item(f"{key}.{number}", one) for number, one in enumerate(group) if one not in views]
            kind, picture = ("frame", middle.picture) if middle else (group[0].kind, None)
            cited = Citation(stream, start, max(start, end), kind, "", picture)
            facts = {"words": [[one.citation.kind, one.citation.text] for one in words]}
            shots.append(Shot(Item(key, cited, facts), middle, words))
    return shots


async def unswept(scope: Scope, senses: Sequence[Sense], sees: bool) -> tuple[float, float, tuple[StreamRange, ...]]:
    """The seconds of these senses that the shots hold, those that they lack, and where key frames are gone."""
    held, lost, expired = 0.0, 0.0, list[StreamRange]()
    for stream, sense in product(scope.window.streams, set(senses) or set[Sense](("sight", "hearing"))):
        own = scope.during(streams=(stream,))
        watched = IntervalSet((part.start, part.end) for part in await own.covered(sense))
        gaps = IntervalSet((gap.start, gap.end) for gap in await unwatched(own, sense))
        if sense == "sight":
            gone = [span for span in await without_key_frames(scope, stream) if span[1] - span[0] > NOTABLE_GAP_SECONDS]
            gaps |= gone if sees else watched
            expired += [(stream, *span) for span in gone]
        held, lost = held + (watched - gaps).seconds, lost + gaps.seconds
    return held, lost, tuple(expired)
