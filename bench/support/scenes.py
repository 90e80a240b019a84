"""Footage of a camera that mostly sees nothing. A few seconds are encoded, and the rest is stream copy."""

import itertools
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

ROOM = "camera/one-by-one-person-detection.mp4"
EMPTY_AT = 5.0
WALKS = ((5.9, 7.5), (18.2, 19.6))
"""Seconds of that footage: a woman walks in, and later out. Joined, they are one visit."""
VISIT_SECONDS = 3.0
KEYFRAME_INTERVAL = 2
"""Seconds."""
NOISE_LEVELS = 3.0
"""The sensor's standard deviation, of 255."""
BITS_PER_PIXEL = 0.08
"""4.1 Mbit/s at 1080p and 25 frames a second, as cameras are set when they are sold."""
SETTLING_GROUPS, STILL_GROUPS = 2, 3
"""Groups of pictures that are thrown away while the bit rate settles, and that are repeated between visits."""


def still_camera(
    footage: Path, out: Path, seconds: float, size: tuple[int, int], fps: int, visits: list[float]
) -> Path:
    """An empty room in H.264 at a constant bit rate, with a visit of VISIT_SECONDS from each of those times.

    `footage` is the folder of real recordings, or the room's own file. Visits must be at least 6 s apart. Each
    different `visit % KEYFRAME_INTERVAL` is encoded anew, which at 1080p takes a few CPU seconds.
    """
    group = KEYFRAME_INTERVAL * fps
    empty, walk = _pictures(footage / ROOM if footage.is_dir() else footage, size, fps)
    starts = [divmod(round(visit * fps), group) for visit in visits]
    pictures = [empty] * group * (SETTLING_GROUPS + STILL_GROUPS)
    places = {}
    for phase in sorted({phase for _, phase in starts}):
        piece = [empty] * phase + walk
        piece += [empty] * (-len(piece) % group)
        places[phase] = slice(len(pictures), len(pictures) + len(piece))
        pictures += piece
    with av.open(out, "w") as container:
        video = _add_track(container, size, fps)
        frames = itertools.chain(_filmed(pictures), [None])
        packets = [bytes(packet) for frame in frames for packet in video.encode(frame)]
        still = packets[group * SETTLING_GROUPS : group * (SETTLING_GROUPS + STILL_GROUPS)]
        reel = list(itertools.islice(itertools.cycle(still), math.ceil(seconds * fps)))
        for number, phase in starts:
            visit = packets[places[phase]][: max(len(reel) - number * group, 0)]
            reel[number * group : number * group + len(visit)] = visit
        for number, data in enumerate(reel):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = video, Fraction(1, fps), number % group == 0
            packet.pts, packet.dts, packet.duration = number, number, 1
            container.mux(packet)
    return out


def _pictures(room: Path, size: tuple[int, int], fps: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """The empty room, and each frame of a visit."""
    times = [time for start, end in WALKS for time in np.arange(round((end - start) * fps)) / fps + start]
    with av.open(room) as container:
        rate = container.streams.video[0].average_rate
        numbers = [math.floor(time * rate + 1e-6) for time in (EMPTY_AT, *times)]
        frames = zip(range(max(numbers) + 1), container.decode(video=0), strict=False)
        shown = {n: frame.reformat(*size, "yuv420p").to_ndarray() for n, frame in frames if n in numbers}
    return shown[numbers[0]], [shown[number] for number in numbers[1:]]


def _filmed(pictures: Iterable[np.ndarray]) -> Iterator[av.VideoFrame]:
    random = np.random.default_rng(0)
    grain = None
    for number, picture in enumerate(pictures):
        if grain is None:
            grain = random.normal(0, NOISE_LEVELS, 2 * picture.size).round().astype(np.int16)
        start = random.integers(picture.size)
        noisy = picture + grain[start : start + picture.size].reshape(picture.shape)
        frame = av.VideoFrame.from_ndarray(noisy.clip(0, 255).astype(np.uint8), "yuv420p")
        frame.pts = number
        yield frame


def _add_track(container: av.container.OutputContainer, size: tuple[int, int], fps: int) -> av.VideoStream:
    """Like a camera's encoder, it does not look ahead, and reorders nothing."""
    kilobits = round(BITS_PER_PIXEL * size[0] * size[1] * fps / 1000)
    rules = f"keyint={KEYFRAME_INTERVAL * fps}:scenecut=0:bitrate={kilobits}:vbv-maxrate={kilobits}"
    options = {"preset": "superfast", "tune": "zerolatency", "x264-params": f"{rules}:vbv-bufsize={2 * kilobits}"}
    video = container.add_stream("libx264", fps, options, width=size[0], height=size[1], pix_fmt="yuv420p")
    video.codec_context.thread_count = 1
    return video
