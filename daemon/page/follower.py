"""Follows a live stream through its clip buffer, for those who are looking at it."""

from contextlib import suppress
from math import inf

import av
from av.container import InputContainer

from framelore.config.streams import StreamSettings
from framelore.ingest.decoding import Decoder
from framelore.ingest.footage import Footage
from framelore.ingest.media import Frame
from framelore.ingest.pieces import Segment, is_past, shown_at
from framelore.ingest.sightings import REVISE_SECONDS
from framelore.ingest.tracks import choose_tracks
from framelore.ingest.viewfinder import Viewfinder, pixel_aspect

BEHIND_SIGHT_SECONDS = REVISE_SECONDS["active"]
"""The live picture is held back until the places of moving things are stored, so that boxes fit it."""
MAX_DELAY_SECONDS = 5.0
"""Where sight is further behind than this, the picture goes on without it."""


def live_place(footage: Footage, stream: str, seen_to: float | None) -> tuple[Segment, float] | None:
    """The time to show, given how far the senses have got, and the segment that holds its picture."""
    if not (newest := footage.shelf(stream).between(inf, inf)):
        return None
    end = newest[-1].end
    time = min(end, max((seen_to or end) - BEHIND_SIGHT_SECONDS, end - MAX_DELAY_SECONDS))
    if not footage.shows(stream, time):
        time = end
    held = footage.segments(stream, time, time)
    return (held[-1], time) if held and held[-1].has_picture else None


class Follower:
    """Keeps its decoder between looks, so no packet is decoded twice, however many look and however often."""

    def __init__(self) -> None:
        self._group: tuple[float, float | None] | None = None
        """The segment's start, and the stamp of the key frame from which the decoder began."""
        self._fed = 0
        self._time = 0.0
        self._shown: tuple[float, av.VideoFrame] | None = None

    def look(self, segment: Segment, time: float, settings: StreamSettings) -> Frame | None:
        """The latest picture that the packets up to that time give. It never goes back. It blocks."""
        if time > self._time:
            self._time = time
            # The segment may be only just begun, half written or pruned. The last picture then stands.
            with suppress(av.FFmpegError, OSError), segment.open() as container:
                self._feed(segment, container, time)
        if self._shown is None:
            return None
        shown, frame = self._shown
        # The masks may have changed since the last look.
        return Frame(shown, Viewfinder(self._aspect, settings.max_side, settings.masks).show(frame))

    def _feed(self, segment: Segment, container: InputContainer, time: float) -> None:
        if (video := choose_tracks(container).video) is None:
            return
        offset = segment.offset(container)
        for number, packet in enumerate(segment.packets(container, video, time)):
            if number == 0 and (group := (segment.start, shown_at(packet))) != self._group:
                self._group, self._fed = group, 0
                self._decoder, self._aspect = Decoder[av.VideoFrame](video, offset), pixel_aspect(video)
            if number and is_past(packet, time - offset):
                return
            if number >= self._fed:
                self._fed += 1
                self._shown = next(reversed(self._decoder.decode(packet)), self._shown)
