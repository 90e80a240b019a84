"""Tracks against annotated boxes: HOTA and IDF1 from Roboflow's `trackers`, the count in view, and visits."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from trackers.eval import box_iou, compute_hota_metrics, compute_identity_metrics

ROUNDING = 1e-3
"""Seconds by which a frame's time may differ from its number over the frame rate."""


@dataclass(frozen=True)
class Truth:
    frames: list[dict[int, np.ndarray]]
    """For each frame of the video, each person's box in fractions of the frame."""
    fps: float
    size: tuple[int, int]
    """Width and height, in pixels."""

    @classmethod
    def of(cls, video: Path):
        """From NAME.gt.txt beside the video: MOTChallenge's text format, in pixels, with frames from 1."""
        with av.open(video) as container:
            stream = container.streams.video[0]
            size, fps = (stream.width, stream.height), float(stream.average_rate)
        rows = np.loadtxt(video.with_suffix(".gt.txt"), delimiter=",", ndmin=2)
        frames = [{} for _ in range(int(rows[:, 0].max()))]
        for number, who, left, top, width, height, considered, *_ in rows:
            if considered:
                frames[int(number) - 1][int(who)] = [left, top, left + width, top + height] / np.tile(size, 2)
        return cls(frames, fps, size)

    @property
    def visits(self):
        """Someone who leaves the view and comes back makes two."""
        return sum(len(now.keys() - before) for before, now in zip([{}, *self.frames], self.frames, strict=False))

    def count_error(self, counts):
        """The mean absolute error of the count in view, which is given by time."""
        annotated = {round(time * self.fps): count for time, count in counts.items()}
        errors = [abs(annotated[n] - len(frame)) for n, frame in enumerate(self.frames) if n in annotated]
        return float(np.mean(errors))


@dataclass(frozen=True)
class Score:
    hota: float
    idf1: float
    count_error: float
    visits: int


def score(sightings, truth: Truth) -> Score:
    """A sighting is anything with a `start`, an `end` and a `path`. It is in view all that time, even while hidden."""
    times = np.arange(len(truth.frames)) / truth.fps
    found = defaultdict(dict)
    for who, sighting in enumerate(sightings):
        (during,) = np.nonzero((times >= sighting.start - ROUNDING) & (times <= sighting.end + ROUNDING))
        for number, box in zip(during, boxes_at(sighting.path, times[during]), strict=True):
            found[number][who] = box
    pairs = [(frame, found[number]) for number, frame in enumerate(truth.frames)]
    sequence = (
        [np.array(list(true), int) for true, _ in pairs],
        [np.array(list(ours), int) for _, ours in pairs],
        [box_iou(*(np.reshape(list(frame.values()), (-1, 4)) for frame in pair)) for pair in pairs],
    )
    return Score(
        hota=compute_hota_metrics(*sequence)["HOTA"],
        idf1=compute_identity_metrics(*sequence)["IDF1"],
        count_error=truth.count_error({time: len(ours) for time, (_, ours) in zip(times, pairs, strict=True)}),
        visits=len(sightings),
    )


def boxes_at(path, times):
    known, boxes = zip(*path, strict=True)
    return np.column_stack([np.interp(times, known, edge) for edge in np.transpose(boxes)])
