"""The tool `frames`: pictures of any time that is held, whole or zoomed, and the sheets that they are shown on."""

import asyncio
import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
import PIL.ImageOps
from pydantic import Field, model_validator

from framelore.config.errors import InputError
from framelore.ingest.types.geometry import square_around
from framelore.ingest.types.images import crop
from framelore.ingest.types.observations import KeyFrame
from framelore.memory.scenes.monochrome import is_monochrome
from framelore.models.skills import Box, Image
from framelore.query.tools.browse.snapshot import Thing, things_at
from framelore.query.tools.calls import Arguments, Item, ToolResult
from framelore.query.tools.views import FrameView, clip_views, image_of, key_views, to_view, vectors_of
from framelore.query.types.context import Citation, Scope
from framelore.query.types.messages import ShortText

MAX_FRAMES = 64
STEP_SECONDS = 0.1
PER_SHEET = 4
VARIED_FROM = 2000
"""The latest key frames, among which the most varied are picked."""
SMALLEST_SIDE = 256
"""Pixels. A smaller zoom is enlarged, since models resolve little of a tiny picture."""

Share = Annotated[float, Field(ge=0, le=1)]


class Frames(Arguments):
    """Frames from since to until, down to 0.1 s apart. With since alone, that one frame; with neither and a count of 1,
    the newest."""

    count: int = Field(8, ge=1, le=MAX_FRAMES)
    sheet: bool = False
    """Four to a picture: more of them, each smaller."""
    pick: Literal["even", "varied"] = "even"
    """varied: the most unlike each other, for an overview."""
    region: tuple[Share, Share, Share, Share] | None = None
    """Zoom into [left, top, right, bottom], from 0 to 1."""
    follow: ShortText | None = None
    """Zoom into whoever has this name."""
    boxes: bool = False
    """Draw the tracks."""

    @model_validator(mode="after")
    def _check_region(self) -> Self:
        if self.region and (self.region[0] >= self.region[2] or self.region[1] >= self.region[3]):
            raise ValueError("region needs left below right, and top below bottom")
        return self


async def frames(scope: Scope, asked: Frames) -> ToolResult:
    window = scope.window
    if asked.since is not None and asked.until is None:
        views = [view for stream in window.streams for view in await views_at(scope, stream, [window.since])]
    elif asked.pick == "varied":
        views = await varied_views(scope, asked.count)
    else:
        views = await even_views(scope, asked.count)
    items = [item for view in views[:MAX_FRAMES] if (item := await frame_item(scope, view, asked))]
    if asked.follow and views and not items:
        raise InputError(f"follow: nothing named {asked.follow[:80]!r} is tracked in those frames.")
    summary = {} if items else {"note": "No picture of that time is held."}
    return ToolResult(items, summary=summary, per_picture=PER_SHEET if asked.sheet else 1)


async def even_views(scope: Scope, count: int) -> list[FrameView]:
    """Spread over what each stream saw, from its first instant to its last. A single one is the last."""
    window, views = scope.window, []
    watched = await scope.covered("sight")
    for stream in window.streams:
        parts = [(part.start, part.end) for part in watched if part.stream == stream]
        # What is still to be analysed is in the clip buffer already.
        if scope.resources.footage.shows(stream, window.until):
            parts.append((max([window.since, *(end for _, end in parts)]), window.until))
        if not parts:
            continue
        reached = np.cumsum([end - start for start, end in parts])
        own = max(1, min(count // len(window.streams), int(reached[-1] / STEP_SECONDS + 1.01)))
        places = np.linspace(reached[-1], 0, own)[::-1]
        indexes = np.minimum(np.searchsorted(reached, places), len(parts) - 1)
        times = [float(parts[n][1] - (reached[n] - place)) for n, place in zip(indexes, places, strict=True)]
        views += await views_at(scope, stream, times)
    return views


async def views_at(scope: Scope, stream: str, times: Sequence[float]) -> list[FrameView]:
    """From the clip buffer. Where that has none, the key frame that stands for the time."""
    views = await clip_views(scope, stream, times)
    for time in times:
        if not (views and scope.resources.footage.shows(stream, time)):
            views += (await key_views(scope, (stream, time, time)))[-1:]
    return sorted(dict.fromkeys(views), key=lambda view: view.start)


async def varied_views(scope: Scope, count: int) -> list[FrameView]:
    """Each next key frame is the one least like those already picked."""
    stored = await scope.store.latest(KeyFrame, scope.window, VARIED_FROM)
    views = [to_view(frame) for frame in stored if frame.vector is not None]
    if len(views) <= count:
        return views or await even_views(scope, count)
    vectors, picked = vectors_of(views), [len(views) - 1]
    likeness = vectors @ vectors[-1]
    while len(picked) < count:
        likeness[picked] = np.inf
        picked.append(int(likeness.argmin()))
        likeness = np.maximum(likeness, vectors @ vectors[picked[-1]])
    return [views[index] for index in sorted(picked)]


async def frame_item(scope: Scope, view: FrameView, asked: Frames | None = None) -> Item | None:
    """None where its picture is gone, or does not show whom it is to follow."""
    if (image := await image_of(scope, view)) is None:
        return None
    asked, things = asked or Frames(), []
    if asked.boxes or asked.follow:
        rotate = scope.settings.stream(view.stream).rotate if view.picture is None else None
        things = await things_at(scope.store, view.stream, view.start, scope.extents[view.stream].live, rotate)
    region = Box(*asked.region) if asked.region else None
    if asked.follow:
        own = [thing for thing in things if (thing.name or "").casefold() == asked.follow.casefold()]
        if not own:
            return None
        region = square_around(Box(*own[0].box), image)
    shown, monochrome = await asyncio.to_thread(_prepared, image, things if asked.boxes else [], region)
    text = f"crop of {asked.follow}" if asked.follow else "zoomed" if region else "crop" if view.kind == "crop" else ""
    facts = {"no_colours": monochrome and view.kind != "crop", "region": region and [round(e, 2) for e in region]}
    citation = Citation(view.stream, view.start, view.start, "frame", text, view.picture)
    return Item(view.ref.id, citation, facts, shown)


def _prepared(image: Image, things: Sequence[Thing], region: Box | None) -> tuple[Image, bool]:
    picture = PIL.Image.fromarray(image)
    draw, size = PIL.ImageDraw.Draw(picture), max(picture.size)
    for thing in things:
        box = [edge * side for edge, side in zip(thing.box, picture.size * 2, strict=True)]
        draw.rectangle(box, outline="lime", width=1 + size // 600)
        draw.text((box[0] + 2, box[1]), thing.name or thing.label, "lime", PIL.ImageFont.load_default(size / 40))
    if region:
        picture = PIL.Image.fromarray(crop(np.asarray(picture), region))
        if (scale := SMALLEST_SIDE / max(picture.size)) > 1:
            picture = picture.resize((round(picture.width * scale), round(picture.height * scale)))
    return np.asarray(picture), is_monochrome(image)


def draw_sheet(tiles: Sequence[tuple[str, Image]], side: int) -> Image:
    """The images in rows, each under its label, at most so many pixels across. It blocks."""
    aspect = float(np.median([image.shape[1] / image.shape[0] for _, image in tiles]))
    columns = max(range(1, len(tiles) + 1), key=lambda n: min(side / n, side / math.ceil(len(tiles) / n) * aspect))
    rows, band = math.ceil(len(tiles) / columns), max(12, side // 36)
    height = max(1, min(int(side / columns / aspect), side // rows - band))
    width = min(side // columns, max(int(height * aspect), 4 * band))
    sheet = PIL.Image.new("RGB", (width * columns, (height + band) * rows))
    draw, font = PIL.ImageDraw.Draw(sheet), PIL.ImageFont.load_default(band - 2)
    for index, (label, image) in enumerate(tiles):
        left, top = index % columns * width, index // columns * (height + band)
        sheet.paste(PIL.ImageOps.contain(PIL.Image.fromarray(image), (max(1, width - 2), height)), (left, top + band))
        draw.text((left + 2, top), label, "yellow", font)
    return np.asarray(sheet)
