"""A quick search for what looks like writing, which spares the reader most frames."""

import cv2
import numpy as np

from framelore.models.skills import Box, Image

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


def writing_in(image: Image) -> list[Box]:
    """Wide, dense runs of upright strokes. It errs toward too many."""
    height = max(round(image.shape[0] * WIDTH / image.shape[1]), 1)
    grey = cv2.cvtColor(cv2.resize(image, (WIDTH, height), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    strokes = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8)) > STROKE_CONTRAST).astype(np.uint8)
    runs = cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, np.ones((1, LETTER_GAP), np.uint8))
    runs = cv2.morphologyEx(runs, cv2.MORPH_OPEN, np.ones((LEAST_HEIGHT, LEAST_WIDTH), np.uint8))
    boxes = []
    for left, top, across, down, filled in cv2.connectedComponentsWithStats(runs)[2][1:].tolist():
        if across < 2 * down or filled < MIN_FILL * across * down:
            continue
        column = strokes[:, left : left + across]
        line = column[top : top + down]
        margins = np.vstack([column[max(top - 3, 0) : top], column[top + down : top + down + 3]])
        clear = margins.sum() <= MAX_CLUTTER * line.mean() * margins.size
        if clear and np.count_nonzero(np.diff(line[down // 2])) >= 2 * MIN_STROKES:
            boxes.append(Box(left / WIDTH, top / height, (left + across) / WIDTH, (top + down) / height))
    return boxes
