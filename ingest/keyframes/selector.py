"""Key frame selection: picks the frames that are stored, at a cut, an arrival, a departure or enough drift."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from math import inf

import structlog

from framelore.ingest.codec.motion import Thumbnail, covered
from framelore.ingest.types.budget import CallBudget
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import KeyFrame, KeyFrameReason, Picture, Record, record_id
from framelore.models.client import ModelError, Models
from framelore.models.skills import Box

log = structlog.get_logger()

SPACING_SECONDS: dict[KeyFrameReason, float] = {"first": 0, "cut": 0.55, "arrival": 1.5, "departure": 1.5}
"""The least time since the last key frame, most pressing reason first. It bounds the cost of a crowd or a fast edit."""
DRIFT = ((0.6, 1.35), (0.25, 1.95), (0.04, 3.95), (0.01, 15.0))
"""Drift is enough once this share of the picture has changed and this many seconds have passed."""
FOLLOWED_SECONDS = 8.0
"""Before the movement of tracked things alone is drift."""
REVISE_SECONDS = 10
"""How stale the stored end of the open key frame may get."""
RETRY_SECONDS = 2
PER_SECOND, BURST = 0.4, 15
"""The most key frames that constant activity makes. Only cuts go beyond it."""
BLANK_SECONDS = 2
"""A blank picture is kept once it has lasted this long. A shorter one is a transition."""


class KeyFrameSelector:
    def __init__(self, stream: str, models: Models) -> None:
        self._stream = stream
        self._models = models
        self._open: tuple[KeyFrame, Thumbnail] | None = None
        self._reasons: set[KeyFrameReason] = {"first"}
        self._time = -inf
        self._followed_since = inf
        self._kept_followed: Sequence[Box] = ()
        self._failed_at = -inf
        self._filled_at = -inf
        self._budget = CallBudget(PER_SECOND, BURST)

    async def see(
        self, frame: Frame, thumbnail: Thumbnail, events: set[KeyFrameReason], followed: Sequence[Box]
    ) -> list[Record]:
        """`followed` are the things that move before a fixed camera. They have crops of their own."""
        self._time = frame.time
        self._reasons |= events
        self._followed_since = min(self._followed_since, frame.time) if followed else inf
        reason = await asyncio.to_thread(self._reason, thumbnail, followed)
        if reason and frame.time - self._failed_at >= RETRY_SECONDS:
            try:
                records = await self._take(frame, thumbnail, reason)
                self._kept_followed = followed
                return records
            except ModelError as error:
                self._failed_at = frame.time
                log.warning("a key frame is deferred", stream=self._stream, cause=str(error))
        if self._open and frame.time - self._open[0].end >= REVISE_SECONDS:
            self._open = replace(self._open[0], end=frame.time), self._open[1]
            return [self._open[0]]
        return []

    def peek(self) -> list[Record]:
        return [replace(self._open[0], end=self._time)] if self._open else []

    def finish(self) -> list[Record]:
        records = self.peek()
        self._open, self._reasons = None, {"first"}
        return records

    def _reason(self, thumbnail: Thumbnail, followed: Sequence[Box]) -> KeyFrameReason | None:
        if not thumbnail.blank:
            self._filled_at = thumbnail.time
        elif thumbnail.time - self._filled_at < BLANK_SECONDS:
            return None
        if self._budget.left(thumbnail.time) < 1 and not self._reasons & {"first", "cut"}:
            return None
        elapsed = thumbnail.time - self._open[1].time if self._open else inf
        for reason, spacing in SPACING_SECONDS.items():
            if reason in self._reasons and elapsed >= spacing:
                return reason
        if not self._open or elapsed < DRIFT[0][1]:
            return None
        kept = self._open[1]
        changed = thumbnail.changed(kept)
        if followed and min(elapsed, thumbnail.time - self._followed_since) < FOLLOWED_SECONDS:
            changed &= ~covered([*followed, *self._kept_followed])
        share = 1 if thumbnail.relit(kept) else changed.mean()
        return "drift" if any(share >= least and elapsed >= seconds for least, seconds in DRIFT) else None

    async def _take(self, frame: Frame, thumbnail: Thumbnail, reason: KeyFrameReason) -> list[Record]:
        [vector] = await self._models.embed_images([frame.image])
        jpeg = await asyncio.to_thread(to_jpeg, frame.image)
        stream, time = self._stream, frame.time
        picture = Picture(id=record_id(Picture, stream, time), stream=stream, start=time, end=time, jpeg=jpeg)
        key_frame = KeyFrame(
            id=record_id(KeyFrame, stream, time),
            stream=stream,
            start=time,
            end=time,
            vector=vector,
            reason=reason,
            picture=picture.id,
        )
        closed = self.peek()
        self._budget.spend(time, min(self._budget.left(time), 1))
        self._open, self._reasons = (key_frame, thumbnail), set()
        return [*closed, picture, key_frame]
