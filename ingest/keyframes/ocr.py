"""OCR of text on screen: reads slides, titles and signs when they change."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from math import inf

import cv2
import numpy as np
import structlog

from framelore.ingest.codec.motion import MIN_CELLS, Cells, Thumbnail, covered
from framelore.ingest.keyframes.clocks import ClockFilter, alike, digits
from framelore.ingest.types.budget import CallBudget
from framelore.ingest.types.geometry import iou, region
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Record, ScreenText, record_id, retraction
from framelore.models.client import ModelError, Models
from framelore.models.skills import Box, Image, TextLine

WIDTH = 640
"""Pixels. The sizes below are at this width."""
STROKE_CONTRAST = 45
"""Levels of 255, between a letter and its ground."""
LETTER_GAP, LEAST_HEIGHT, LEAST_WIDTH = 25, 5, 25
MIN_STROKES = 5
MIN_FILL = 0.6
"""How nearly a line fills its box."""
MAX_CLUTTER = 0.3
"""Strokes just above and below a line, relative to those in it. A texture goes on, and a line of writing does not."""

log = structlog.get_logger()

MIN_SCORE = 0.85
"""Less sure lines are mostly textures and logos."""
CHECK_SECONDS = 0.55
"""How often the picture is searched for writing. Writing must stand still for this long to be read."""
READS_PER_SECOND, READS_BURST = 0.5, 10
FRUITLESS_COST = 3
"""A reading that finds no new words counts as this many. Higher saves work, and misses more short titles."""
BACKOFF_SECONDS = (5.0, 300.0)
"""A changed picture with no sign of writing is read anyway after this long: in a new shot, and at most."""
CHANGED_SHARE = 0.1
"""Of a line's box."""
SAME_OUTLINE_IOU = 0.8
REVISE_SECONDS = 10


def writing_in(image: Image) -> list[Box]:
    """Wide, dense runs of upright strokes. It errs toward too many."""
    height = max(round(image.shape[0] * WIDTH / image.shape[1]), 1)
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (WIDTH, height), interpolation=cv2.INTER_AREA)
    strokes = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8)) > STROKE_CONTRAST).astype(np.uint8)
    runs = cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, np.ones((1, LETTER_GAP), np.uint8))
    runs = cv2.morphologyEx(runs, cv2.MORPH_OPEN, np.ones((LEAST_HEIGHT, LEAST_WIDTH), np.uint8))
    boxes = []
    for outline in cv2.findContours(runs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, across, down = cv2.boundingRect(outline)
        if across < 2 * down or runs[top : top + down, left : left + across].mean() < MIN_FILL:
            continue
        column = strokes[:, left : left + across]
        line = column[top : top + down]
        margins = np.vstack([column[max(top - 3, 0) : top], column[top + down : top + down + 3]])
        clear = margins.sum() <= MAX_CLUTTER * line.mean() * margins.size
        if clear and np.count_nonzero(np.diff(line[down // 2])) >= 2 * MIN_STROKES:
            boxes.append(Box(left / WIDTH, top / height, (left + across) / WIDTH, (top + down) / height))
    return boxes


class ScreenTextStage:
    def __init__(self, stream: str, models: Models) -> None:
        self._stream = stream
        self._models = models
        self._reads = CallBudget(READS_PER_SECOND, READS_BURST)
        self._backoff = BACKOFF_SECONDS[0]
        self._open: ScreenText | None = None
        self._intact_at = -inf
        """When the open text was last known to be in view."""
        self._lines: list[TextLine] = []
        self._clocks = ClockFilter()
        self._read: Thumbnail | None = None
        self._checked: Thumbnail | None = None
        self._writing: list[Box] = []
        self._waiting = False
        """The open text may have changed, and has not been read again."""

    async def see(self, frame: Frame, thumbnail: Thumbnail, cut: bool) -> list[Record]:
        if cut:
            self._backoff = BACKOFF_SECONDS[0]
        records: list[Record] = []
        if self._checked is None or frame.time - self._checked.time >= CHECK_SECONDS:
            wanted = await asyncio.to_thread(self._wants_ocr, frame, thumbnail)
            self._checked = thumbnail
            if wanted and self._reads.left(frame.time) >= 1:
                records = await self._run_ocr(frame, thumbnail)
        if not self._waiting:
            self._intact_at = frame.time
        if self._open and self._intact_at - self._open.end >= REVISE_SECONDS:
            self._open = replace(self._open, end=self._intact_at)
            records.append(self._open)
        return records

    def peek(self) -> list[Record]:
        return [replace(self._open, end=self._intact_at)] if self._open else []

    def finish(self) -> list[Record]:
        records = self.peek()
        self._open = self._read = self._checked = None
        self._lines, self._waiting = [], False
        return records

    def _wants_ocr(self, frame: Frame, thumbnail: Thumbnail) -> bool:
        if self._read is None or self._checked is None:
            return not thumbnail.blank
        changed = thumbnail.changed(self._read) & ~covered(self._clocks.places)
        self._waiting = any(_share(changed, line.box) > CHANGED_SHARE for line in self._lines)
        if frame.time >= self._clocks.due:
            return True
        if changed.sum() < MIN_CELLS:
            return False
        if frame.time - self._read.time >= self._backoff:
            return True
        moving = thumbnail.changed(self._checked)
        before, self._writing = self._writing, writing_in(frame.image)
        places = [*(line.box for line in self._lines), *self._writing]
        # Writing over a moving picture stands still when its outline does.
        standing = [box for box in places if _share(moving, box) < 2 * CHANGED_SHARE]
        standing += [box for box in self._writing if any(iou(box, old) > SAME_OUTLINE_IOU for old in before)]
        return any(_share(changed, box) > CHANGED_SHARE for box in standing)

    async def _run_ocr(self, frame: Frame, thumbnail: Thumbnail) -> list[Record]:
        try:
            read = await self._models.read_screen(frame.image)
        except ModelError as error:
            self._reads.spend(frame.time, READS_BURST)
            log.warning("text on screen is not read", stream=self._stream, cause=str(error))
            return []
        lines = [line for line in read if line.score >= MIN_SCORE and len(re.findall(r"\w", line.text)) > 1]
        was_due = frame.time >= self._clocks.due
        self._clocks.see(frame.time, lines)
        shown, before = (self._clocks.without_clocks(some) for some in (lines, self._lines))
        fruitful = any(not any(alike(line, old) for old in self._lines) for line in lines)
        self._lines, self._read, self._waiting = lines, thumbnail, False
        self._reads.spend(frame.time, 1 if fruitful or was_due else FRUITLESS_COST)
        self._backoff = BACKOFF_SECONDS[0] if fruitful else min(self._backoff * 3, BACKOFF_SECONDS[1])
        if self._open and _same_lines(shown, before):
            return self._revise(self._open, shown)
        records, self._open = self.peek(), None
        if shown:
            self._open = ScreenText(
                id=record_id(ScreenText, self._stream, frame.time),
                stream=self._stream,
                start=frame.time,
                end=frame.time,
                text=_text(shown),
                lines=tuple(shown),
            )
            records.append(self._open)
        return records

    def _revise(self, stored: ScreenText, shown: list[TextLine]) -> list[Record]:
        """The screen is as it was, but a number on it may have turned out to run, or to stand."""
        if _same_lines(shown, stored.lines):
            return []
        self._open = replace(stored, text=_text(shown), lines=tuple(shown)) if shown else None
        return [self._open or retraction(stored)]


def _text(lines: Sequence[TextLine]) -> str:
    return "\n".join(line.text for line in lines)


def _share(cells: Cells, box: Box) -> float:
    return float(cells[region(cells, box)].mean())


def _same_lines(these: Sequence[TextLine], those: Sequence[TextLine]) -> bool:
    return len(these) == len(those) and all(
        any(alike(this, that) and digits(this) == digits(that) for that in those) for this in these
    )
