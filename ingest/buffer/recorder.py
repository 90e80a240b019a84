"""Remuxes one connection into the clip buffer, as MPEG-TS segments that can be read while they grow."""

import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from time import monotonic

import av
import structlog

from framelore.ingest.buffer.segment_reader import SEGMENT_ORIGIN, SOUND_LEAD, TIME_ROUNDING
from framelore.ingest.buffer.segments import SegmentIndex
from framelore.ingest.codec.container import Tracks, seconds
from framelore.ingest.codec.encoder import MAX_SIDE, PictureEncoder, SoundEncoder, restamp, times_of
from framelore.ingest.codec.transform import FrameTransform, pixel_aspect
from framelore.ingest.types.media import Sense

log = structlog.get_logger()

SEGMENT_SECONDS = 4.0
"""A segment ends at the first keyframe after this. Shorter means more files; longer, coarser pruning."""
MAX_SEGMENT_SECONDS = 120.0
"""A segment ends here even with no keyframe, so that the buffer stays bounded. Its picture resumes at the next."""
GAP_SECONDS = 5.0
"""With no packet for this long, the stream has a gap. Less breaks the video of very slow cameras."""
TRANSCODED_FRAME_GAP = 0.06
"""Least seconds between frames that are encoded: every other frame of 30 a second. Less costs CPU all day."""
WARN_EVERY = 60.0
"""Seconds. A full disk refuses every packet, and must not fill the log as well."""
REMUXED_CODECS = frozenset({"h264", "hevc", "mpeg2video"})
UNFRAMED_AAC = frozenset({"LD", "ELD", "xHE-AAC"})
"""The profiles of AAC that MPEG-TS has no header for."""
PARAMETER_SETS = {
    "h264": re.compile(rb"\0\0\x01[\x27\x47\x67](.+?)\0\0\0?\x01", re.DOTALL),
    "hevc": re.compile(rb"\0\0\x01\x42\x01(.+?)\0\0\0?\x01", re.DOTALL),
}
"""The sequence parameter set (SPS) in a keyframe's first bytes, which gives its size and coding."""
HEAD_BYTES = 2048
MUXER_OPTIONS = {
    "mpegts_copyts": "1",
    # These three put each packet on disk at once.
    "flush_packets": "1",
    "max_interleave_delta": "1",
    "pes_payload_size": "0",
}


class Recorder:
    """Remuxes what a segment can hold, and transcodes the rest. A full disk costs the recording, not the stream."""

    def __init__(
        self,
        segment_index: SegmentIndex,
        tracks: Tracks,
        on_closed: Callable[[], None],
        turned: bool = False,
        borrows_sound: bool = False,
    ) -> None:
        """`turned` says that the container stretches or rotates the picture, which MPEG-TS can't.

        `borrows_sound` makes room for sound from another connection.
        """
        self._segment_index = segment_index
        self._tracks = tracks
        self._on_closed = on_closed
        # Encoders outlive segments, so that the sound has no break at a border.
        self._encoders = av.open(os.devnull, "w", format="null")
        video, audio = tracks.video, tracks.audio
        self.copies_picture = video is not None and video.codec_context.name in REMUXED_CODECS and not turned
        self._transform = FrameTransform(pixel_aspect(video) if video else 1, MAX_SIDE)
        self._picture_encoder = PictureEncoder(av.open(os.devnull, "w", format="null"))
        self._sound_encoder: SoundEncoder | None = None
        codec = audio.codec_context if audio else None
        if borrows_sound or tracks.beside or (codec and (codec.name != "aac" or codec.profile in UNFRAMED_AAC)):
            self._sound_encoder = SoundEncoder(self._encoders)
            self._encoders.start_encoding()
        self._picture_until = self._sound_until = self._last_shown = -math.inf
        self._file: _SegmentFile | None = None
        self._warned = -math.inf
        self._parameter_set = PARAMETER_SETS.get(video.codec_context.name) if video else None
        self._formats: dict[Sense, object] = {}

    def add_picture(self, packet: av.Packet) -> None:
        """For a track that is copied. The packet's stamps are in UTC."""
        if packet.is_keyframe and self._parameter_set and (found := self._parameter_set.search(_head(packet))):
            self._formats["sight"] = found[1]
        self._write("sight", packet)

    def add_frame(self, time: float, frame: av.VideoFrame) -> None:
        if time - self._picture_until < TRANSCODED_FRAME_GAP:
            return
        self._picture_until = time
        for packet in self._picture_encoder.encode(time, self._transform.show(frame)):
            self._write("sight", packet)

    def add_sound(self, packet: av.Packet, frames: list[tuple[float, av.AudioFrame]]) -> None:
        """A packet and what it decodes to."""
        if self._sound_encoder:
            self.add_sound_frames(frames)
        elif frames:
            self._formats["hearing"] = frames[0][1].sample_rate, frames[0][1].layout.name
            self._write("hearing", packet)

    def add_sound_frames(self, frames: list[tuple[float, av.AudioFrame]]) -> None:
        assert self._sound_encoder is not None
        for time, frame in frames:
            if time - self._sound_until > GAP_SECONDS:
                self._sound_encoder.skip_to(time)
            self._sound_until = time
            for encoded in self._sound_encoder.encode(time, frame):
                self._write("hearing", encoded)

    def close(self) -> None:
        if self._sound_encoder and self._file:
            for packet in self._sound_encoder.finish():
                self._write("hearing", packet)
        self.end_segment()

    def _write(self, sense: Sense, packet: av.Packet) -> None:
        shown, _ = times_of(packet)
        showing = self._file and self._file.segment.has_picture and shown - self._last_shown <= GAP_SECONDS
        can_begin = packet.is_keyframe if sense == "sight" else not showing
        self._last_shown = shown if sense == "sight" else self._last_shown
        if self._file:
            age, idle = shown - self._file.segment.start, shown - self._file.segment.end
            # Sound that comes long before the first keyframe is kept apart, so that no frame is promised for it.
            enough = SOUND_LEAD if sense == "sight" and not self._file.segment.has_picture else SEGMENT_SECONDS
            if any(self._formats[kind] != format_ for kind, format_ in self._file.formats.items()):
                enough = TIME_ROUNDING
            if (can_begin and age >= enough) or age >= MAX_SEGMENT_SECONDS or idle > GAP_SECONDS:
                self.end_segment()
        if sense == "sight" and not packet.is_keyframe and not (self._file and self._file.segment.has_picture):
            return
        with self._surviving_write_errors():
            self._file = self._file or self._begin_segment(shown)
            # Sound in a new format waits for the next segment, which can only begin with a keyframe.
            if (
                sense not in self._formats
                or self._file.formats.setdefault(sense, self._formats[sense]) == self._formats[sense]
            ):
                self._file.write(sense, packet)

    def _begin_segment(self, start: float) -> "_SegmentFile":
        file = _SegmentFile(self._segment_index, start)
        if self._tracks.video:
            file.add_track("sight", self._tracks.video if self.copies_picture else None)
        if self._sound_encoder or self._tracks.audio:
            file.add_track("hearing", self._sound_encoder.stream if self._sound_encoder else self._tracks.audio)
        return file

    def end_segment(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError, av.FFmpegError):
                file.close()
            self._on_closed()

    @contextmanager
    def _surviving_write_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            if monotonic() - self._warned > WARN_EVERY:
                self._warned = monotonic()
                log.warning(
                    "the clip buffer is missing packets", folder=str(self._segment_index.folder), cause=error.strerror
                )
            # A damaged packet is only refused, but a file that has failed once stays failed.
            if isinstance(error, OSError):
                self.end_segment()


RecorderMaker = Callable[[SegmentIndex, Tracks, Callable[[], None], bool], Recorder]


def _head(packet: av.Packet) -> bytes:
    return bytes(packet)[:HEAD_BYTES]


class _SegmentFile:
    def __init__(self, segment_index: SegmentIndex, start: float) -> None:
        self._segment_index = segment_index
        self.segment = segment_index.begin(start)
        self._container = av.open(f"file:{self.segment.path}", "w", "mpegts", container_options=MUXER_OPTIONS)
        self._streams: dict[Sense, av.stream.Stream] = {}
        self.formats: dict[Sense, object] = {}
        """A segment holds one size and one sample rate, so that a clip can tell whether it may copy it."""

    def add_track(self, sense: Sense, like: av.VideoStream | av.AudioStream | None) -> None:
        """None is our own H.264, which describes itself."""
        container = self._container
        self._streams[sense] = (
            container.add_stream_from_template(like, True) if like else container.add_mux_stream("h264")
        )

    def write(self, sense: Sense, packet: av.Packet) -> None:
        shown, decoded = times_of(packet)
        # The packet itself goes on to a decoder, with its stamps as they are.
        copy = av.Packet(packet)
        copy.time_base, copy.duration, copy.is_keyframe = packet.time_base, packet.duration, packet.is_keyframe
        copy.stream = self._streams[sense]
        shift = SEGMENT_ORIGIN - self.segment.start
        self._container.mux(restamp(copy, shown + shift, decoded + shift))
        has_picture = self.segment.has_picture or sense == "sight"
        end = max(self.segment.end, shown + (seconds(packet.duration, packet) or 0))
        self.segment = replace(self.segment, end=end, size=self.segment.path.stat().st_size, has_picture=has_picture)
        self._segment_index.put(self.segment)

    def close(self) -> None:
        try:
            self._container.close()
            self.segment = replace(self.segment, size=self.segment.path.stat().st_size)
        finally:
            if self.segment.size:
                self._segment_index.close(self.segment)
            else:
                self.segment.path.unlink(missing_ok=True)
