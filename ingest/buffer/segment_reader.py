"""Seeks and demuxes in one file of a stream's footage: a replayed recording, or a segment of the clip buffer."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from framelore.ingest.codec.chained_tracks import ChainLink, open_link
from framelore.ingest.codec.container import format_has, open_file, origin_of, seconds
from framelore.ingest.codec.probe import open_recording

SEGMENT_ORIGIN = 60.0
"""The timestamp of a segment's start, in seconds. It leaves room for packets that are decoded before that."""
TIME_ROUNDING = 0.001
"""Seconds. Times come back from links and ids rounded to milliseconds."""
SOUND_LEAD = 0.25
"""Seconds by which sound may begin before the picture, whose first frame then stands for that time too."""
SEEK_BACK = (0.0, 4.0, 32.0, 256.0, math.inf)
"""Seconds before the time wanted, tried in turn: in MPEG-TS a seek lands on any packet, not on a keyframe."""


@dataclass(frozen=True)
class Piece:
    """A replayed file."""

    path: Path
    start: float
    end: float
    frame_rate: float | None = field(default=None, kw_only=True)
    sound_track: int | None = field(default=None, kw_only=True)
    link: ChainLink | None = field(default=None, kw_only=True)
    """Of chained Ogg, each link is a piece."""

    def open(self) -> InputContainer:
        return open_link(self.path, self.link, "ogg") if self.link else open_recording(self.path, self.frame_rate)

    def offset(self, container: InputContainer) -> float:
        """What turns the file's timestamps into UTC."""
        return self.start - origin_of(container) - (self.link.leap if self.link else 0)

    def packets(self, container: InputContainer, track: Stream, time: float) -> Iterator[av.Packet]:
        """The track, from its last keyframe at or before that time if there is one, as far as it can be read."""
        offset = self.offset(container)
        if format_has(container, av.format.Flags.no_timestamps) and track.type == "video":
            return _read(container, track)
        if isinstance(track, av.VideoStream) and track.codec_context.pix_fmt == "pal8":
            # Only the first packet brings the palette, and without it every colour is black.
            with self.open() as own, suppress(av.FFmpegError):
                track.codec_context.decode(next(_read(own, own.streams[track.index]), None))
        if time - self.start <= SEEK_BACK[1]:
            return _from_key_frame(_read(container, track), time - offset)[1]
        for back in SEEK_BACK:
            target = max(time - back, self.start - SEEK_BACK[1]) - offset
            try:
                container.seek(math.floor((target + TIME_ROUNDING) / (track.time_base or 1)), stream=track)
            except av.FFmpegError:
                continue
            found, packets = _from_key_frame(_read(container, track), time - offset)
            if found or target + offset < self.start:
                return packets
        return _read(container, track)


@dataclass(frozen=True)
class Segment(Piece):
    """A part of a live stream's clip buffer."""

    size: int = 0
    growing: bool = False
    has_picture: bool = False

    def open(self) -> InputContainer:
        try:
            return super().open()
        except FileNotFoundError:
            # It gets its end into its name when it is closed, which may have happened just now.
            return open_file(next(self.path.parent.glob(f"{self.path.stem}-*"), self.path))

    def offset(self, container: InputContainer) -> float:
        return self.start - SEGMENT_ORIGIN

    def packets(self, container: InputContainer, track: Stream, time: float) -> Iterator[av.Packet]:
        # Beyond its known size, a growing segment may hold half a packet.
        whole = itertools.takewhile(lambda packet: (packet.pos or 0) < self.size, _read(container, track))
        return _from_key_frame(whole, time - self.offset(container))[1]


def shown_at(packet: av.Packet) -> float | None:
    return seconds(packet.dts if packet.pts is None else packet.pts, packet)


def is_random_access_point(packet: av.Packet, stamp: float) -> bool:
    """Whether decoding can begin here, to reach that timestamp."""
    shown = shown_at(packet)
    return packet.is_keyframe and shown is not None and shown <= stamp + TIME_ROUNDING


def is_past(packet: av.Packet, stamp: float) -> bool:
    """Whether nothing from here on is shown by that timestamp. A packet with no stamp may be."""
    decoded = seconds(packet.pts if packet.dts is None else packet.dts, packet)
    return decoded is None or decoded > stamp + TIME_ROUNDING


def _read(container: InputContainer, track: Stream) -> Iterator[av.Packet]:
    try:
        yield from (packet for packet in container.demux(track) if packet.size)
    except av.FFmpegError:
        # A file that is cut off still holds what came before.
        return


def _from_key_frame(packets: Iterator[av.Packet], stamp: float) -> tuple[bool, Iterator[av.Packet]]:
    kept: list[av.Packet] = []
    found = False
    for packet in packets:
        if is_random_access_point(packet, stamp):
            kept, found = [], True
        kept.append(packet)
        if is_past(packet, stamp):
            break
    return found, itertools.chain(kept, packets)
