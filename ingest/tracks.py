"""Opens a container, and chooses the one picture track and one sound track that count."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import av
import langcodes
from av.container import InputContainer
from av.stream import Disposition, Stream

from framelore.ingest import limits
from framelore.ingest.media import Sense

S = TypeVar("S", bound=Stream)
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
"""PyAV 18, the last for Python 3.11, refuses a tag that is not UTF-8 unless told. Later ones have no such argument."""


@dataclass(frozen=True)
class Tracks:
    video: av.VideoStream | None
    audio: av.AudioStream | None

    @property
    def streams(self) -> list[Stream]:
        return [stream for stream in (self.video, self.audio) if stream is not None]

    @property
    def senses(self) -> frozenset[Sense]:
        return frozenset("sight" if stream is self.video else "hearing" for stream in self.streams)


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
            options=limits.DECODER_LIMITS,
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


def choose_tracks(container: InputContainer, languages: Sequence[str] = ()) -> Tracks:
    """The largest picture that is not cover art, and the sound in the language that is most wanted.

    Raises BeyondLimit.
    """
    if len(container.streams) > limits.MAX_TRACKS:
        raise limits.TooManyTracks
    videos = [
        video
        for video in container.streams.video
        if _decodable(video) and Disposition.attached_pic not in video.disposition
    ]
    audios = [audio for audio in container.streams.audio if _decodable(audio)]
    tracks = Tracks(
        max(videos, key=lambda video: video.codec_context.width * video.codec_context.height, default=None),
        by_language(audios, languages),
    )
    if tracks.video:
        limits.check_picture(tracks.video)
    if tracks.audio:
        limits.check_sound(tracks.audio)
    return tracks


def demux(container: InputContainer, tracks: Tracks | None = None) -> Iterator[av.Packet]:
    """Of those tracks, or of all."""
    try:
        yield from (packet for packet in container.demux(tracks.streams if tracks else []) if packet.size)
    except (av.FFmpegError, IndexError):
        # Whether a read fails or just ends is chance: it doesn't tell a stall from a server's death.
        # At the end, PyAV may look up a track that appeared after the opening, which it never listed.
        return


def by_language(streams: Sequence[S], languages: Sequence[str]) -> S | None:
    """Among equals the default track wins, and then the one with more bits."""

    def rank(stream: S) -> tuple[int, bool, int]:
        language = language_of(stream)
        place = languages.index(language) if language in languages else len(languages)
        return place, Disposition.default not in stream.disposition, -(stream.codec_context.bit_rate or 0)

    return min(streams, key=rank, default=None)


def language_of(stream: Stream) -> str:
    """ISO 639-1, or empty where the track doesn't say. Containers hold three-letter codes."""
    try:
        return langcodes.Language.get(stream.language or "und").language or ""
    except langcodes.LanguageTagError:
        return ""


def origin_of(container: InputContainer) -> float:
    """The time stamp, in seconds, of a file's first instant. MPEG-TS starts anywhere."""
    return (container.start_time or 0) / av.time_base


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
