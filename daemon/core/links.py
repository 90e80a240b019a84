"""The URLs of frames and clips."""

import asyncio
import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, urlsplit

from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Picture
from framelore.query.types.context import Resources
from framelore.query.types.messages import Evidence

MOMENT = re.compile(r"moment\.([\w-]+)\.(-?\d{1,15})", re.ASCII)


def clip_of(link: str) -> tuple[str, float, float]:
    """The stream, the start and the end in a link of ours."""
    fields = dict(parse_qsl(urlsplit(link).query))
    return fields["stream"], float(fields["start"]), float(fields["end"])


async def drop_dead_links(evidence: Sequence[Evidence], resources: Resources) -> None:
    """For evidence that was stored. Its video and its pictures may have expired since."""
    for item in evidence:
        if item.clip and not resources.footage.holds(*clip_of(item.clip)):
            item.clip = None
        picture = (item.frame or "").rpartition("/")[2]
        if moment := MOMENT.fullmatch(picture):
            item.frame = item.frame if resources.footage.shows(moment[1], int(moment[2]) / 1000) else None
        elif picture and not await resources.store.get(Picture, [picture]):
            item.frame = None


async def find_picture(resources: Resources, picture: str) -> bytes | None:
    """The JPEG of a stored picture, or of a moment in the clip buffer."""
    if moment := MOMENT.fullmatch(picture):
        found = await resources.footage.frame(moment[1], int(moment[2]) / 1000)
        return await asyncio.to_thread(to_jpeg, found.image) if found else None
    return next((stored.jpeg for stored in await resources.store.get(Picture, [picture])), None)
