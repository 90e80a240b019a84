"""A watch's transition, or a scheduled answer, becomes an alert with its picture."""

import asyncio
import sqlite3
from dataclasses import replace
from datetime import UTC, datetime

import structlog

from framelore.config.errors import FrameloreError
from framelore.daemon.core.events import Alert
from framelore.daemon.core.links import clip_of, find_picture, frame_of, link_to
from framelore.ingest.types.observations import Picture, record_id
from framelore.query.tools.evidence import LONGEST_CLIP_SECONDS, to_evidence
from framelore.query.types.context import Resources
from framelore.query.types.messages import Answer
from framelore.query.types.references import ClipRef, FrameRef
from framelore.query.watches.transitions import Transition

log = structlog.get_logger()

LEAD_SECONDS = 5.0
"""Of an alert's clip, before the trigger."""
TRAIL_SECONDS = 10.0
"""After it. A clip is made when it is opened, so its link can reach past the alert."""


async def to_alert(watch: str, transition: Transition, resources: Resources) -> Alert:
    extents = await resources.store.extents()
    evidence = [to_evidence(citation, extents, resources) for citation in transition.citations]
    if evidence:
        shown = transition.citations[0].start
        end = max(shown, transition.time) + TRAIL_SECONDS
        start = max(min(shown, transition.time) - LEAD_SECONDS, end - LONGEST_CLIP_SECONDS)
        if resources.footage.holds(transition.stream, start, end):
            evidence[0].clip = link_to(ClipRef(transition.stream, start, end))
    return Alert(
        id=transition.id,
        phase=transition.phase,
        watch=watch,
        stream=transition.stream,
        time=datetime.fromtimestamp(transition.time, UTC),
        label=transition.label,
        name=transition.name,
        zone=transition.zone,
        text=transition.text,
        evidence=evidence,
    )


def answer_alert(watch: str, due: float, streams: tuple[str, ...], answer: Answer) -> Alert:
    return Alert(
        id=f"alert.{watch}.{round(due * 1000)}",
        phase="start",
        watch=watch,
        stream=streams[0] if len(streams) == 1 else None,
        time=datetime.fromtimestamp(due, UTC),
        text=answer.answer,
        evidence=answer.evidence,
    )


async def keep_pictures(alert: Alert, resources: Resources) -> bytes | None:
    """The JPEG to send with it. An end has none."""
    first = next((item for item in alert.evidence if item.frame), None)
    for shown in (first if alert.phase == "start" else None, alert.cited("subject")):
        if shown and shown.frame:
            shown.frame = link_to(await _kept(frame_of(shown.frame), alert.watch, resources))
    return await find_picture(resources, frame_of(alert.picture)) if alert.picture and alert.phase != "end" else None


async def _kept(frame: FrameRef, watch: str, resources: Resources) -> FrameRef:
    """A frame that only the clip buffer holds is stored, to outlive it."""
    if not frame.buffered:
        return frame
    stream, time = frame.buffered
    stored = FrameRef(record_id(Picture, stream, time, "alert"))
    try:
        if not await resources.store.get(Picture, [stored.id]):
            if not (jpeg := await find_picture(resources, frame.plain)):
                return frame
            kept = Picture(id=stored.id, stream=stream, start=time, end=time, jpeg=jpeg)
            await resources.store.put([kept], wait=False)
    except (FrameloreError, OSError, sqlite3.Error) as error:
        log.error("an alert's picture lasts only as long as its footage", watch=watch, cause=str(error))
        return frame
    return stored.boxed(frame.box) if frame.box else stored


async def pin_clip(alert: Alert, resources: Resources) -> None:
    """Keep the video that an alert links to, beyond the clip buffer's hours."""
    if alert.phase != "start" or not (alert.evidence and alert.evidence[0].clip):
        return
    stream, start, end = clip_of(alert.evidence[0].clip)
    if segment_index := resources.footage.segment_indexes().get(stream):
        try:
            await asyncio.to_thread(
                segment_index.repin, lambda pins: replace(pins, alerts=pins.alerts | [(start, end)])
            )
        except OSError as error:
            log.error("an alert's video is pinned only until a restart", watch=alert.watch, cause=error.strerror)
