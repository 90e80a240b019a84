"""The URLs of frames and clips: the one place that builds and parses them."""

import asyncio
from collections.abc import Sequence
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from framelore.ingest.types.images import to_jpeg, with_box
from framelore.ingest.types.observations import Picture
from framelore.memory.views.pictures import masked_images, masked_jpeg
from framelore.models.skills import Box
from framelore.query.types.context import Resources
from framelore.query.types.messages import Evidence
from framelore.query.types.references import ClipRef, FrameRef


def link_to(target: FrameRef | ClipRef) -> str:
    if isinstance(target, FrameRef):
        return f"/api/frames/{quote(target.id, safe=',@~:')}"
    fields = {"stream": target.stream, "start": f"{target.start:.3f}", "end": f"{target.end:.3f}"}
    return f"/api/clips?{urlencode(fields)}"


def frame_of(link: str) -> FrameRef:
    return FrameRef(unquote(urlsplit(link).path.rpartition("/")[2]))


def clip_of(link: str) -> ClipRef:
    fields = dict(parse_qsl(urlsplit(link).query))
    return ClipRef(fields["stream"], float(fields["start"]), float(fields["end"]))


async def drop_dead_links(evidence: Sequence[Evidence], resources: Resources) -> None:
    """For evidence that was stored. Its video and its pictures may have expired since."""
    for item in evidence:
        if item.clip and not resources.footage.holds(*clip_of(item.clip)):
            item.clip = None
        if item.frame and not await _exists(resources, frame_of(item.frame)):
            item.frame = None


async def find_picture(resources: Resources, frame: FrameRef) -> bytes | None:
    """Its JPEG, from the store or the clip buffer."""
    if box := frame.box:
        return await _boxed(resources, frame.plain, box)
    if buffered := frame.buffered:
        found = await resources.footage.frame(*buffered)
        return await asyncio.to_thread(to_jpeg, found.image) if found else None
    return await masked_jpeg(resources.store, frame.id)


async def _boxed(resources: Resources, frame: FrameRef, box: Box) -> bytes | None:
    if buffered := frame.buffered:
        image = found.image if (found := await resources.footage.frame(*buffered)) else None
    else:
        image = (await masked_images(resources.store, [frame.id])).get(frame.id)
    return None if image is None else await asyncio.to_thread(lambda: to_jpeg(with_box(image, box)))


async def _exists(resources: Resources, frame: FrameRef) -> bool:
    if buffered := frame.buffered:
        return resources.footage.shows(*buffered)
    return bool(await resources.store.get(Picture, [frame.plain.id]))
