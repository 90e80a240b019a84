"""ByteTrack and BoT-SORT, from Roboflow's `trackers`, on recorded detections."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import dist

import numpy as np
from supervision import Detections
from trackers import BoTSORTTracker, ByteTrackTracker
from trackers.utils.iou import BIoU, IoU

from framelore.ingest.types.geometry import centre, side
from framelore.ingest.types.observations import PathPoint
from framelore.models.skills import Box

# The camera is fixed, so there is no motion of it to compensate.
TRACKERS = {"ByteTrack": ByteTrackTracker, "BoT-SORT": partial(BoTSORTTracker, enable_cmc=False)}
THRESHOLDS = ((0.7, 0.6), (0.9, 0.8), (0.97, 0.9))
"""The score that starts a track, and that of the first round of matching: the library's own, and higher for DETR."""
LOST_SECONDS = (1, 3)
OVERLAPS = (IoU(), BIoU(buffer_ratio=0.5))
"""Buffered boxes still overlap where a walker has gone far between two calls of the detector."""
MOVED_SIDES = 1.0
"""A track that never gets this far from its first place, in its own size, is of something still."""


@dataclass(frozen=True)
class Track:
    path: list[PathPoint]

    @property
    def start(self):
        return self.path[0].time

    @property
    def end(self):
        return self.path[-1].time

    @property
    def moved(self):
        first = self.path[0].box
        return any(dist(centre(box), centre(first)) > MOVED_SIDES * side(first) for _, box in self.path)


def tracks_by_setting(name, people, size, fps):
    """The tracks under each of a few settings. `people` is a Recorder's, and `size` the video's width and height."""
    for (starting, high), lost, overlap in product(THRESHOLDS, LOST_SECONDS, OVERLAPS):
        tracker = TRACKERS[name](
            frame_rate=fps,
            # It counts this in frames at 30 a second, whatever the frame rate.
            lost_track_buffer=30 * lost,
            track_activation_threshold=starting,
            high_conf_det_threshold=high,
            iou=overlap,
        )
        yield _follow(tracker, people, np.tile(size, 2))


def _follow(tracker, people, scale):
    def point(time, corners):
        return PathPoint(time, Box(*(corners / scale).tolist()))

    paths, origins = defaultdict(list), {}
    for time, found in people.items():
        boxes = np.reshape([box for box, _ in found], (-1, 4)) * scale
        tracked = tracker.update(Detections(boxes, confidence=np.array([score for _, score in found])), timestamp=time)
        for corners, who in zip(tracked.xyxy, tracked.tracker_id, strict=True):
            if who >= 0:
                paths[who].append(point(time, corners))
        for tracklet in tracker.tracks:
            origins.setdefault(tracklet, point(time, tracklet.get_state_bbox()))
    # The library names a track once it is confirmed. A sighting is dated back to its first detection, so these are too.
    for tracklet, origin in origins.items():
        if (path := paths.get(tracklet.tracker_id)) and origin.time < path[0].time:
            path.insert(0, origin)
    return [Track(path) for path in paths.values()]
