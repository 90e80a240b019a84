"""Seeks to a time in the footage, and decodes the frame that shows then."""

from collections import deque
from collections.abc import Iterator, Sequence

import av
from av.container import InputContainer

from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.recorder import GAP_SECONDS
from framelore.ingest.buffer.segment_reader import (
    SOUND_LEAD,
    TIME_ROUNDING,
    Piece,
    Segment,
    is_past,
    is_random_access_point,
)
from framelore.ingest.codec.container import choose_tracks
from framelore.ingest.codec.decoder import Decoder
from framelore.ingest.codec.transform import FrameTransform, pixel_aspect
from framelore.ingest.types.media import Frame

SEEK_BEYOND = 60.0
"""Seconds ahead from which a seek is cheaper than passing over packets."""


def read_frames(piece: Piece, times: Sequence[float], settings: StreamSettings) -> dict[float, Frame]:
    """The newest frame at or before each time. No packet is decoded twice, and none that a keyframe makes needless."""
    frames: dict[float, Frame] = {}
    with piece.open() as container:
        video = choose_tracks(container).video
        if video is None:
            return frames
        cursor = _FrameCursor(piece, container, video)
        transform = FrameTransform(pixel_aspect(video), settings.max_side, settings.masks, settings.rotate)
        last: Frame | None = None
        for time in sorted(times):
            if found := cursor.advance_to(time):
                shown, frame = found
                # A file may hold one picture for long. A camera that does so has stopped sending.
                if isinstance(piece, Segment) and time - shown > GAP_SECONDS:
                    continue
                image = last.image if last and last.time == shown else transform.show(frame)
                last = Frame(shown, image)
                frames[time] = Frame(min(max(shown, piece.start), time), image)
    return frames


class _FrameCursor:
    """Moves only forward."""

    def __init__(self, piece: Piece, container: InputContainer, video: av.VideoStream) -> None:
        self._piece = piece
        self._container = container
        self._video = video
        self._offset = piece.offset(container)
        self._decoder = Decoder[av.VideoFrame](video, self._offset)
        self._packets: Iterator[av.Packet] | None = None
        self._current: tuple[float, av.VideoFrame] | None = None
        self._ahead: deque[tuple[float, av.VideoFrame]] = deque()

    def advance_to(self, time: float) -> tuple[float, av.VideoFrame] | None:
        if self._passed(time):
            return self._current
        if self._packets is None or (self._current and time - self._current[0] > SEEK_BEYOND):
            self._packets = self._piece.packets(self._container, self._video, time)
        for packet in self._needed(self._packets, time):
            self._ahead += self._decoder.decode(packet)
            self._passed(time)
        while not self._passed(time):
            following = next(self._packets, None)
            self._ahead += self._decoder.decode(following)
            if following is None:
                self._passed(time)
                break
        if not self._current and self._ahead and self._ahead[0][0] <= self._piece.start + SOUND_LEAD + TIME_ROUNDING:
            return self._ahead[0]
        return self._current

    def _needed(self, packets: Iterator[av.Packet], time: float) -> list[av.Packet | None]:
        """The packets up to that time, from the last keyframe among them. None flushes the decoder."""
        needed: list[av.Packet | None] = []
        for packet in packets:
            if is_random_access_point(packet, time - self._offset):
                needed = [None]
            needed.append(packet)
            if is_past(packet, time - self._offset):
                break
        return needed

    def _passed(self, time: float) -> bool:
        """Step over the decoded frames up to that time, and say whether a later one has come."""
        while self._ahead and self._ahead[0][0] <= time + TIME_ROUNDING:
            self._current = self._ahead.popleft()
        return bool(self._ahead)
