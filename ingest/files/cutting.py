"""Remuxes a recording without some intervals. The result is Matroska, which holds most codecs, and holes in time."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import structlog
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream
from av.subtitles.stream import SubtitleStream

from framelore.config.errors import FrameloreError
from framelore.ingest.buffer.segment_reader import TIME_ROUNDING, shown_at
from framelore.ingest.codec.chained_tracks import ChainLink, open_link
from framelore.ingest.codec.container import (
    CUT_FROM,
    Tracks,
    choose_tracks,
    demux,
    open_file,
    origin_of,
    own_programme,
    programme_span,
    seconds,
)
from framelore.ingest.codec.decoder import Decoder
from framelore.ingest.codec.encoder import TIME_BASE, PictureEncoder, restamp, times_of
from framelore.ingest.codec.probe import probe
from framelore.ingest.codec.transform import FrameTransform, pixel_aspect
from framelore.ingest.files.broadcast import Section, key_of, sections, sound_changes_format, sound_tracks
from framelore.ingest.files.splice import CannotSplice, Splice
from framelore.ingest.types.intervals import IntervalSet

log = structlog.get_logger()

SOUND_MARGIN = 0.15
"""Seconds that go on each side too, since a packet of sound holds some of its neighbours'."""
ENDLESS_CUE_SECONDS = 10.0
"""How long a subtitle is taken to stand that does not say."""
MAX_STEP_BACK = 5.0
"""Seconds. Timestamps that step back further have started again."""
MAX_SIDE = 8192
REORDERED_FRAMES = 8
"""How far from its frame a timestamp may lie, where a file stamps frames in the order of decoding."""
COPIED_SOUND = "aac mp3 mp2 ac3 eac3 dts truehd opus vorbis flac alac pcm_u8 pcm_s16le pcm_s24le pcm_f32le"
"""Other sound is decoded, and kept as samples."""
USUAL_SOUND = "stereo", 48000
"""The layout and sample rate that sound is kept in, where its track doesn't say yet."""
COPIED_CUES = "subrip ass webvtt dvd_subtitle dvb_subtitle hdmv_pgs_subtitle"
TRACK_TAGS = ("language", "title")
"""Other tags, and chapters, cover art and data tracks, may tell of any part of the recording. They go."""


class CannotCut(FrameloreError):
    """Trying again would not help."""


def cut(source: Path, target: Path, gone: IntervalSet, go_on: Callable[[], None]) -> bool:
    """Returns whether anything is left. `gone` is in seconds from the start, and the rest keeps its times.

    `go_on` is called all along, and may raise. It blocks. Raises CannotCut and OSError.
    """
    # What lies before the start is never shown, so nobody could name it to have it forgotten.
    gone |= [(-math.inf, -TIME_ROUNDING)]
    try:
        try:
            return _write(source, target, gone, go_on, splicing=True)
        # PyAV raises ValueError for a codec that Matroska does not hold.
        except (CannotSplice, av.FFmpegError, ValueError) as error:
            if isinstance(error, OSError):
                raise
            log.info("a recording's picture is transcoded whole, to cut it", cause=str(error))
            return _write(source, target, gone, go_on, splicing=False)
    except (av.FFmpegError, ValueError) as error:
        if isinstance(error, OSError):
            raise
        raise CannotCut(getattr(error, "strerror", str(error))) from None


def _write(source: Path, target: Path, gone: IntervalSet, go_on: Callable[[], None], splicing: bool) -> bool:
    options = {"avoid_negative_ts": "disabled", "default_mode": "passthrough"}
    file = probe(source)
    if file.links and "sight" in file.senses:
        raise CannotCut("its time stamps start again at each film of a chain")
    with open_file(source) as container:
        # A broadcast's other programmes run on clocks of their own, so the interval can't be located in them.
        own = own_programme(container)
        pictures = [one.index for one in own if isinstance(one, av.VideoStream) and _is_picture(one)]
        changing = _changing_sections(source, container, pictures, go_on)
        splices = [Splice(source, index, gone, go_on) for index in pictures] if splicing else []
        with av.open(f"file:{target}", "w", "matroska", container_options=options) as output:
            output.metadata[CUT_FROM] = file.fingerprint
            output.metadata.update({tag: text for tag, text in container.metadata.items() if tag == "creation_time"})
            tracks = [one.packets(output) for one in splices]
            tracks = tracks or [_transcoded(source, index, output, gone, go_on) for index in pictures]
            if file.links:
                others = _chained(source, file.links, output, gone)
            else:
                others = _others(container, [] if changing else own, output, gone)
            written = False
            # The merge starts all before it yields, so every track is there when the header is written.
            for packet in heapq.merge(
                *tracks, _changing_sound(source, changing, output, gone), others, key=lambda one: times_of(one)[0]
            ):
                go_on()
                output.mux(packet)
                written |= not isinstance(packet.stream, SubtitleStream)
    for splice in splices:
        splice.check(target)
    return written


def _changing_sections(
    source: Path, container: InputContainer, pictures: list[int], go_on: Callable[[], None]
) -> list[Section]:
    """Those of MPEG-TS whose sound changes midway, and otherwise none. Raises CannotCut where its picture does."""
    if container.format.name != "mpegts":
        return []
    found, followed = list(sections(source)), {key_of(container.streams[index]) for index in pictures}
    for section in found:
        if not followed.issuperset(section.pictures):
            raise CannotCut(f"its picture changes its codec or PID at {section.start:.1f} s")
    first = [key_of(one) for one in sound_tracks(container)]
    return found if any(one.sounds != first for one in found) or sound_changes_format(source, go_on) else []


def _is_picture(video: av.VideoStream) -> bool:
    stills = Disposition.attached_pic | Disposition.timed_thumbnails
    return video.codec_context is not None and video.codec_context.width > 0 and not video.disposition & stills


def _transcoded(
    source: Path, index: int, output: OutputContainer, gone: IntervalSet, go_on: Callable[[], None]
) -> Iterator[av.Packet]:
    with open_file(source) as container:
        video = container.streams[index]
        assert isinstance(video, av.VideoStream)
        decoder, encoder = Decoder[av.VideoFrame](video, -origin_of(container)), PictureEncoder(output)
        transform, newest = FrameTransform(pixel_aspect(video), MAX_SIDE), -math.inf
        packets = itertools.chain(demux(container, Tracks(video, None)), [None])
        for time, frame in _in_order(timed for packet in packets for timed in decoder.decode(packet)):
            go_on()
            newest = _newer(newest, time)
            if not gone.touches(time, time):
                yield from encoder.encode(time, transform.show(frame))


def _in_order(frames: Iterator[tuple[float, av.VideoFrame]]) -> Iterator[tuple[float, av.VideoFrame]]:
    """A decoder gives frames in the order shown, but AVI's timestamps come with them in the order stored."""
    times, held = list[float](), deque[av.VideoFrame]()
    for time, frame in frames:
        heapq.heappush(times, time)
        held.append(frame)
        if len(held) > REORDERED_FRAMES:
            yield heapq.heappop(times), held.popleft()
    yield from zip(sorted(times), held, strict=True)


def _others(
    container: InputContainer, own: list[Stream], output: OutputContainer, gone: IntervalSet
) -> Iterator[av.Packet]:
    """All sound and subtitles, in the order stored."""
    origin, near = origin_of(container), _with_margin(gone)
    sounds = [
        one for one in own if isinstance(one, av.AudioStream) and one.codec_context and one.codec_context.sample_rate
    ]
    cues = [one for one in container.streams.subtitles if _codec(one) in (*COPIED_CUES.split(), "mov_text")]
    # Nothing tells which programme a subtitle belongs to.
    cues = [] if programme_span(container) else cues
    tracks = {one.index: _OutputTrack(one, output, origin) for one in (*sounds, *cues)}
    for packet in demux(container):
        if track := tracks.get(packet.stream_index):
            yield from track.take(packet, near if isinstance(packet.stream, av.AudioStream) else gone)


def _chained(
    source: Path, links: tuple[ChainLink, ...], output: OutputContainer, gone: IntervalSet
) -> Iterator[av.Packet]:
    """Each link of chained Ogg has a codec and a clock of its own, so their samples become one track."""
    track, near = None, _with_margin(gone)
    for link in (one for one in links if one.end > one.start):
        with open_link(source, link, "ogg") as container:
            if audio := choose_tracks(container).audio:
                first = origin_of(container)
                track = track or _OutputTrack(audio, output, first, decoded=True)
                track.decode(audio, first + link.leap - link.start)
                for packet in demux(container, Tracks(None, audio)):
                    if packet.pts is not None and (shown_at(packet) or 0) - first < link.leap:
                        packet.pts += round(link.leap / float(packet.time_base))
                    yield from track.take(packet, near)


def _changing_sound(
    source: Path, changing: list[Section], output: OutputContainer, gone: IntervalSet
) -> Iterator[av.Packet]:
    """The samples of each section's first sound track become one track, those of each second one another, and so on."""
    tracks, near = list[_OutputTrack](), _with_margin(gone)
    for section in changing:
        if len(section.sounds) > len(tracks):
            with open_link(source, section.link, "mpegts") as container:
                added = sound_tracks(container)[len(tracks) :]
                tracks += [_OutputTrack(one, output, section.origin, decoded=True) for one in added]
    for section in changing:
        with open_link(source, section.link, "mpegts") as container:
            by_index = {}
            for audio, track in zip(sound_tracks(container), tracks, strict=False):
                track.decode(audio, section.origin)
                by_index[audio.index] = track
            for packet in demux(container):
                if packet.pos is None:
                    # Only a PES packet's first frame has a timestamp. FFmpeg guesses the rest by the first sample rate.
                    packet.pts = packet.dts = None
                if packet.stream_index in by_index:
                    yield from by_index[packet.stream_index].take(packet, near)


def _with_margin(gone: IntervalSet) -> IntervalSet:
    return IntervalSet((start - SOUND_MARGIN, end + SOUND_MARGIN) for start, end in gone if end > 0)


class _OutputTrack:
    def __init__(self, source: Stream, output: OutputContainer, origin: float, decoded: bool = False) -> None:
        self._origin = origin
        # A decoder of sound drops its first samples, and the packet that holds them lies before the start.
        self._first = -SOUND_MARGIN if source.type == "audio" else -TIME_ROUNDING
        self._next, self._newest = 0.0, self._first
        self._decoder: Decoder[av.AudioFrame] | None = None
        self._is_mp4_text = _codec(source) == "mov_text"
        if self._is_mp4_text:
            self._stream = output.add_mux_stream("subrip", time_base=TIME_BASE)
        elif isinstance(source, av.AudioStream) and (decoded or _codec(source) not in COPIED_SOUND.split()):
            codec = source.codec_context
            self._form = (codec.layout.name, codec.sample_rate) if codec.sample_rate else USUAL_SOUND
            self._stream = output.add_stream("pcm_s16le", self._form[1], layout=self._form[0])
            self.decode(source, origin)
        else:
            self._stream = output.add_stream_from_template(source, True, time_base=TIME_BASE)
        self._stream.disposition = source.disposition
        self._stream.metadata.update({tag: source.metadata[tag] for tag in TRACK_TAGS if tag in source.metadata})

    def decode(self, source: av.AudioStream, origin: float) -> None:
        """The packets from here on are that track's."""
        self._decoder = Decoder[av.AudioFrame](source, -origin)
        self._decoded_form: object = None

    def take(self, packet: av.Packet, gone: IntervalSet) -> Iterator[av.Packet]:
        for start, length, kept in self._parts(packet):
            self._next = start + length
            self._newest = _newer(self._newest, start)
            standing = length or ENDLESS_CUE_SECONDS * (self._stream.type == "subtitle")
            if start >= self._first and kept.size and not gone.touches(start, start + standing):
                kept.time_base, kept.duration, kept.is_keyframe = TIME_BASE, round(length / TIME_BASE), True
                restamp(kept, self._newest, self._newest).stream = self._stream
                yield kept

    def _parts(self, packet: av.Packet) -> Iterator[tuple[float, float, av.Packet]]:
        """Each with its start and length."""
        if self._decoder:
            for time, frame in self._decoder.decode(packet):
                if (form := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._decoded_form:
                    self._decoded_form, self._resampler = form, av.AudioResampler("s16", *self._form)
                for part in self._resampler.resample(frame):
                    yield time, part.samples / part.sample_rate, av.Packet(part.to_ndarray().tobytes())
            return
        stamp = shown_at(packet)
        start, length = self._next if stamp is None else stamp - self._origin, seconds(packet.duration, packet) or 0
        if self._is_mp4_text:
            # Its length comes first, and its styles follow it.
            content = bytes(packet)
            packet = av.Packet(content[2 : 2 + int.from_bytes(content[:2])])
        yield start, length, packet


def _codec(stream: Stream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else ""


def _newer(newest: float, time: float) -> float:
    if time < newest - MAX_STEP_BACK and newest > 0:
        raise CannotCut(f"its time stamps start again at {newest:.1f} s")
    return max(newest, time)
