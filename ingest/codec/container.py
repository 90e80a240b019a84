"""Opens and demuxes a container, and selects its video track and audio tracks."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import av
import langcodes
from av.container import InputContainer
from av.stream import Disposition, Stream

from framelore.ingest.types import limits
from framelore.ingest.types.media import Sense

S = TypeVar("S", bound=Stream)
CUT_FROM = "FRAMELORE_CUT_FROM"
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
"""PyAV 18, the last for Python 3.11, refuses a tag that is not UTF-8 unless told. Later ones have no such argument."""
FOLLOWS_PIDS = {"merge_pmt_versions": "1"}
"""A broadcast's track may move to another PID. PyAV would never hand on the packets of a new track."""
SPOKEN_OVER = Disposition.visual_impaired | Disposition.descriptions | Disposition.comment
"""Audio description and commentary tell of a recording, and are not what was said in it."""


@dataclass(frozen=True)
class Tracks:
    video: av.VideoStream | None
    audio: av.AudioStream | None
    beside: tuple[av.AudioStream, ...] = ()
    """Heard together with `audio`, since nothing marks them as another version of it: a track for each microphone."""
    passed_over: tuple[av.AudioStream, ...] = ()
    """Neither heard, nor ruled out by a setting. While one of them has sound, hearing has a gap."""

    has_more: bool = False
    """There is further sound that can't be followed, such as another programme's. All hearing then has a gap."""
    has_gained: Callable[[], bool] = lambda: False
    """Whether a live broadcast now lists a sound track that it lacked when it was opened. That is a gap too."""

    @property
    def sounds(self) -> list[av.AudioStream]:
        return [self.audio, *self.beside, *self.passed_over] if self.audio else []

    @property
    def streams(self) -> list[Stream]:
        return [self.video, *self.sounds] if self.video else [*self.sounds]

    @property
    def senses(self) -> frozenset[Sense]:
        return frozenset("sight" if stream is self.video else "hearing" for stream in self.streams)


class NoSuchTrack(limits.BeyondLimit):
    def __init__(self, wanted: int, count: int) -> None:
        super().__init__(f"there is no sound track {wanted}: it has {count}. Give a lower number, or none.")


def open_input(
    source: Any,
    format_: str | None = None,
    options: Mapping[str, str] | None = None,
    timeout: tuple[float, float] | None = None,
) -> InputContainer:
    """Opens a URL or a file object within the limits. Raises FFmpegError and BeyondLimit."""
    try:
        return av.open(
            source,
            "r",
            format_,
            options=limits.DECODER_LIMITS | FOLLOWS_PIDS,
            container_options={**limits.CONTAINER_LIMITS, **(options or {})},
            timeout=timeout,
            **ANY_TAGS,
        )
    except av.error.MemoryError:
        # This is how FFmpeg's readers report the track that was refused them.
        raise limits.TooManyTracks from None


def open_file(path: Path, **options: str) -> InputContainer:
    # The prefix keeps a name with a colon in it from being read as a protocol.
    return open_input(f"file:{path}", None, options)


def choose_tracks(
    container: InputContainer, languages: Sequence[str] = (), sound_track: int | None = None, strict: bool = True
) -> Tracks:
    """The largest picture that is not cover art, and the sound of its programme.

    Raises BeyondLimit, if `strict` also for a sound track that is not there.
    """
    if len(container.streams) > limits.MAX_TRACKS:
        raise limits.TooManyTracks
    video = _largest_picture(container)
    audios = [track for track in _programme(container, video) if isinstance(track, av.AudioStream)]
    if sound_track and not video:
        audios = list(container.streams.audio)
    if sound_track and sound_track <= len(audios):
        audios = [audios[sound_track - 1]]
    elif sound_track and audios and strict:
        raise NoSuchTrack(sound_track, len(audios))
    audio = next(iter(by_language([track for track in audios if _decodable(track)], languages)), None)
    if video:
        limits.check_picture(video)
    if audio is None:
        return Tracks(video, None)
    limits.check_sound(audio)
    others = [track for track in (audios if sound_track else container.streams.audio) if track is not audio]
    if language_of(audio) in languages:
        others = [track for track in others if language_of(track) in (*languages, "")]
    usable = [track for track in others if track in audios and _is_playable(track)]
    beside = [track for track in usable if _is_beside(track, audio)][: limits.MAX_SOUND_TRACKS - 1]
    has_more = any(track not in usable and not _is_disabled_copy(container, track) for track in others)
    return Tracks(video, audio, tuple(beside), tuple(track for track in usable if track not in beside), has_more)


def _largest_picture(container: InputContainer) -> av.VideoStream | None:
    videos = [
        video
        for video in container.streams.video
        if _decodable(video) and Disposition.attached_pic not in video.disposition
    ]
    return max(videos, key=lambda video: video.codec_context.width * video.codec_context.height, default=None)


def own_programme(container: InputContainer) -> list[Stream]:
    """The picture and sound tracks of the programme that is watched."""
    return _programme(container, _largest_picture(container))


def _programme(container: InputContainer, video: av.VideoStream | None) -> list[Stream]:
    """The picture and sound tracks that are broadcast with this picture or, with none, with the first sound."""
    streams = container.streams
    tracks: list[Stream] = [*streams.video, *streams.audio]
    if container.format.name != "mpegts" or not tracks:
        return tracks

    def mark(track: Stream) -> tuple[Stream | None, Stream | None]:
        # PyAV 18 lists no programmes, but FFmpeg looks for a related track in the same one first.
        return streams.best("video", track), streams.best("audio", track)

    lead = video or next(iter(streams.audio), tracks[0])
    own = mark(lead)
    return [track for track in tracks if mark(track) == own]


def _is_playable(track: av.AudioStream) -> bool:
    least, most = limits.SAMPLE_RATES
    return _decodable(track) and least <= (track.codec_context.sample_rate or least) <= most


def _is_beside(track: av.AudioStream, audio: av.AudioStream) -> bool:
    languages = {language_of(track), language_of(audio)} - {""}
    return len(languages) < 2 and not track.disposition & SPOKEN_OVER


def _is_disabled_copy(container: InputContainer, track: av.AudioStream) -> bool:
    """A phone stores its sound a second time, switched off, in a spatial codec that few can decode."""
    return container.format.name.startswith("mov") and Disposition.default not in track.disposition


def demux(container: InputContainer, tracks: Tracks | None = None) -> Iterator[av.Packet]:
    """Of those tracks, or of all."""
    try:
        yield from (packet for packet in container.demux(tuple(tracks.streams if tracks else ())) if packet.size)
    except (av.FFmpegError, IndexError):
        # Whether a read fails or just ends is chance: it doesn't tell a stall from a server's death.
        # At the end, PyAV may look up a track that appeared after the opening, which it never listed.
        return


def by_language(streams: Sequence[S], languages: Sequence[str]) -> list[S]:
    """Best first. Among equals the default track wins, then the language listed first, then the one with more bits."""
    listed = [language_of(stream) for stream in streams]

    def rank(stream: S) -> tuple[bool, int, bool, int, int]:
        language = language_of(stream)
        place = languages.index(language) if language in languages else len(languages)
        is_default, codec = Disposition.default in stream.disposition, stream.codec_context
        bits = (codec and codec.bit_rate) or 0
        return bool(stream.disposition & SPOKEN_OVER), place, not is_default, listed.index(language), -bits

    return sorted(streams, key=rank)


def language_of(stream: Stream) -> str:
    """ISO 639-1, or empty where the track doesn't say. Containers hold three-letter codes."""
    try:
        return langcodes.Language.get(stream.language or "und").language or ""
    except langcodes.LanguageTagError:
        return ""


def origin_of(container: InputContainer) -> float:
    """The timestamp, in seconds, of a file's first instant. MPEG-TS starts anywhere."""
    if cut_from(container):
        return 0
    return span[0] if (span := programme_span(container)) else (container.start_time or 0) / av.time_base


def programme_span(container: InputContainer) -> tuple[float, float] | None:
    """Its first and last timestamp, where a file holds other programmes too. Each has a clock of its own."""
    own = own_programme(container)
    if len(own) == len(container.streams.video) + len(container.streams.audio):
        return None
    spans = [
        (float(track.start_time * track.time_base), float((track.start_time + (track.duration or 0)) * track.time_base))
        for track in own
        if track.start_time is not None and track.time_base
    ]
    return (min(start for start, _ in spans), max(end for _, end in spans)) if spans else None


def cut_from(container: InputContainer) -> str | None:
    """The fingerprint of the recording that this file is the rest of. It keeps its times, though its start be gone."""
    tag = container.metadata.get(CUT_FROM, "") if "matroska" in container.format.name else ""
    return tag if re.fullmatch("[0-9a-f]{32}", tag) else None


def format_has(container: InputContainer, flag: av.format.Flags) -> bool:
    return bool(container.format.flags & cast(int, flag.value))


def seconds(ticks: int | None, packet: av.Packet) -> float | None:
    if ticks is None:
        return None
    # Arithmetic on fractions would be a third of the cost of recording.
    base = packet.time_base
    return ticks * base.numerator / base.denominator


def _decodable(stream: Stream) -> bool:
    return stream.codec_context is not None
