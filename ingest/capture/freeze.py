"""Tells a camera whose picture has frozen from a scene, a slide or a screen that is only still.

A sensor has noise: its key frames differ slightly nearly everywhere, and none comes twice. A slide or a screen
repeats itself from the start, or follows a cut. So a picture is frozen only where noise had lasted for long, and then
gave way to exact repeats of a detailed picture, with no cut between. Frames between key frames prove nothing, since
encoders skip what is still.
"""

import math
import zlib
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

import av
import numpy as np
from numpy.typing import NDArray

from framelore.ingest.buffer.segment_reader import Segment
from framelore.ingest.codec.container import choose_tracks
from framelore.ingest.codec.decoder import PictureDecoder
from framelore.ingest.files.segments import UNREADABLE
from framelore.ingest.types.intervals import IntervalSet

PROOF_SECONDS = 60.0
"""Of noise, before a source is taken for a sensor. Less mistakes an encoder that is still sharpening a slide."""
PROOF_EXPIRY_SECONDS = 30.0
"""Seconds without noise after which the proof is void, as when a scene fades into the dark."""
FROZEN_SECONDS = 4.0
"""Of exact repeats. Less takes a camera's hiccup for a freeze; more counts frozen seconds as seen."""
LOOK_EVERY = 1.0
"""Least seconds between the key frames that are compared. In MJPEG every frame is one."""
HASH_HISTORY = 8
"""Key frames. An encoder that is given one picture may alternate between a few results."""
GRID = 8
SAMPLES = 16
"""A picture is judged in GRID by GRID blocks, each by SAMPLES by SAMPLES of its pixels."""
MOVED_LEVELS = 12.0
"""Mean change of a block's brightness, out of 255, that is more than noise."""
FLAT_LEVELS = 0.3
"""Spread of brightness, or of its change, within which a block is flat. An encoder shifts flat blocks as a whole."""
MAJORITY_SHARE = 0.6
"""The share of blocks that make a picture noisy, or detailed."""
CUT_SHARE = 0.5
"""The share of blocks that moved that make a cut."""


class FreezeDetector:
    """Lives over all of a camera's connections, since a new one may show the same frozen picture."""

    def __init__(self) -> None:
        self.frozen = False
        self._digests: deque[int] = deque(maxlen=HASH_HISTORY)
        self._samples: NDArray[np.int16] | None = None
        self._looked = self._last_noise = -math.inf
        self.first_repeat = math.inf
        """Since when the picture has been the same."""
        self._noise_seconds = 0.0

    def wants(self, time: float) -> bool:
        return time - self._looked >= LOOK_EVERY

    def look(self, time: float, brightness: NDArray[np.uint8]) -> None:
        """Take a key frame at its full size."""
        since, self._looked = time - self._looked, time
        digest = _digest(brightness)
        if digest in self._digests:
            self.first_repeat = min(self.first_repeat, time)
            if self._noise_seconds < PROOF_SECONDS or not _is_detailed(_sample(brightness)):
                self._noise_seconds = 0
            elif time - self.first_repeat >= FROZEN_SECONDS:
                self.frozen = True
            return
        self._digests.append(digest)
        unfrozen, self.frozen, self.first_repeat = self.frozen, False, math.inf
        before, self._samples = self._samples, _sample(brightness)
        if before is None:
            return
        change = self._samples - before
        moved = np.abs(change).mean(axis=(1, 3)) > MOVED_LEVELS
        if unfrozen and not moved.any():
            # A new connection may encode the frozen picture afresh.
            self._last_noise = time
        elif moved.mean() >= CUT_SHARE or time - self._last_noise > PROOF_EXPIRY_SECONDS:
            self._noise_seconds, self._last_noise = 0, time
        elif _is_detailed(change * ~moved[:, None, :, None]):
            self._noise_seconds, self._last_noise = self._noise_seconds + since, time


def frozen_within(segments: Sequence[Segment], start: float, end: float) -> IntervalSet:
    """When a recorded picture was frozen. It blocks. Give all segments up to the end, since its onset tells."""
    first = bisect_left(segments, start, key=lambda segment: segment.end)
    digests = [_digest(picture) for _, picture in _key_frames(segments[first:])]
    if len(shown := set(digests)) == len(digests):
        return IntervalSet()

    def repeats(segment: Segment) -> bool:
        return any(_digest(picture) in shown for _, picture in _key_frames([segment]))

    # All between the onset and the interval is that one picture, and may be hours of it.
    onset = bisect_left(segments, True, hi=first, key=repeats)
    proof = bisect_left(segments, segments[onset].start - PROOF_SECONDS - PROOF_EXPIRY_SECONDS, key=lambda s: s.end)
    detector, spans = FreezeDetector(), []
    for time, picture in _key_frames([*segments[proof : min(onset + 1, first)], *segments[first:]]):
        if detector.frozen:
            spans.append((detector.first_repeat, time))
        if detector.wants(time):
            detector.look(time, picture)
    return IntervalSet([*spans, *[(detector.first_repeat, end)] * detector.frozen]) & IntervalSet([(start, end)])


def brightness_of(frame: av.VideoFrame) -> NDArray[np.uint8]:
    return np.asarray(frame.reformat(format="gray", threads=1).to_ndarray(), np.uint8)


def _key_frames(segments: Sequence[Segment]) -> Iterator[tuple[float, NDArray[np.uint8]]]:
    for segment in segments:
        with suppress(*UNREADABLE), segment.open() as container:
            if video := choose_tracks(container).video:
                decoder = PictureDecoder(video, segment.offset(container))
                for packet in segment.packets(container, video, segment.start):
                    time = decoder.time_of(packet)
                    if packet.is_keyframe and time is not None and (frame := decoder.decode_alone(packet)):
                        yield time, brightness_of(frame)


def _digest(brightness: NDArray[np.uint8]) -> int:
    return zlib.crc32(brightness.tobytes())


def _is_detailed(blocks: NDArray[np.int16]) -> bool:
    """Darkness, a covered lens and most slides are not."""
    return bool(np.mean(blocks.std(axis=(1, 3)) > FLAT_LEVELS) >= MAJORITY_SHARE)


def _sample(brightness: NDArray[np.uint8]) -> NDArray[np.int16]:
    rows, columns = (np.linspace(0, side - 1, GRID * SAMPLES).astype(int) for side in brightness.shape)
    return brightness[np.ix_(rows, columns)].astype(np.int16).reshape(GRID, SAMPLES, GRID, SAMPLES)
