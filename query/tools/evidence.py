"""A citation becomes evidence, with links to its frame and its clip."""

from collections.abc import Mapping
from datetime import UTC, datetime

from framelore.memory.types.window import Extent
from framelore.query.types.context import Citation, Resources
from framelore.query.types.messages import Evidence
from framelore.query.types.references import ClipRef, FrameRef

SHORTEST_CLIP_SECONDS = 2.0
"""A clip of one instant shows nothing, so it starts this much earlier. It never ends later: that may be past `at`."""
LONGEST_CLIP_SECONDS = 120.0
"""A thing that stood for hours is shown by its arrival."""


def to_evidence(citation: Citation, extents: Mapping[str, Extent], resources: Resources) -> Evidence:
    footage = resources.footage
    stream, start = citation.stream, citation.start
    origin = extents[stream].start if stream in extents else start
    lead_in, end = citation.clip or (start, citation.end)
    end = min(end, start + LONGEST_CLIP_SECONDS)
    clip_start = min(start, max(origin, min(lead_in, end - SHORTEST_CLIP_SECONDS)))
    if end <= clip_start:
        end = clip_start + SHORTEST_CLIP_SECONDS
    frame = FrameRef(citation.picture) if citation.picture else None
    # A camera's sound may begin before its first picture.
    shown = (time for time in (start, max(start, citation.end)) if footage.shows(stream, time))
    if frame is None and (time := next(shown, None)) is not None:
        frame = FrameRef.at(stream, time)
    clip = ClipRef(stream, clip_start, end)
    return Evidence(
        stream=stream,
        time=datetime.fromtimestamp(start, UTC),
        offset=round(start - origin, 3),
        duration=round(max(0.0, citation.end - start), 3),
        kind=citation.kind,
        text=citation.text,
        frame=resources.link_to(frame) if frame else None,
        clip=resources.link_to(clip) if footage.holds(*clip) else None,
    )
