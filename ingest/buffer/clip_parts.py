"""What a clip is made from: pieces of footage, what each holds, and whether a browser plays that as it is."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import av
from av.container import InputContainer

from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.segment_reader import Piece, Segment
from framelore.ingest.codec.container import Tracks, choose_tracks
from framelore.ingest.codec.transform import pixel_aspect

BROWSER_PIXELS = frozenset({"yuv420p", "yuvj420p"})
STAMPED_FORMATS = ("mov", "mpegts")
"""Starts of the names of the formats that give each packet the PTS and DTS that MP4 needs."""
BREAK_SECONDS = 0.5
"""Between two pieces, this much is a break in the sound, which has to be filled with silence."""


@dataclass(frozen=True)
class ClipSource:
    """An interval with nothing hidden in it, and the pieces that hold some of it."""

    pieces: Sequence[Piece]
    start: float
    end: float
    settings: StreamSettings
    copies: bool
    """False where the frames before its start, which a copy holds though it doesn't show them, are hidden."""


class Format(NamedTuple):
    coding: tuple[object, ...]
    plays: bool
    """Its packets can be copied into an MP4 for a browser."""


@dataclass(frozen=True)
class ClipPart:
    piece: Piece
    picture: Format | None
    sound: Format | None


@dataclass(frozen=True)
class OpenPiece:
    piece: Piece
    container: InputContainer
    tracks: Tracks
    offset: float


def open_each(pieces: Sequence[Piece], settings: StreamSettings) -> Generator[OpenPiece]:
    """One at a time, since an hour has 900 segments."""
    for piece in pieces:
        try:
            container = piece.open()
        except av.FFmpegError:
            # It was pruned a moment ago, or has nothing in it yet.
            continue
        with container:
            tracks = choose_tracks(container, settings.languages, piece.sound_track, strict=False)
            yield OpenPiece(piece, container, tracks, piece.offset(container))


def parts_of(source: ClipSource) -> Iterator[ClipPart]:
    for opened in open_each(source.pieces, source.settings):
        is_stamped = opened.container.format.name.startswith(STAMPED_FORMATS)
        picture, sound = _picture_of(opened.tracks, is_stamped), _sound_of(opened.tracks, is_stamped)
        if picture or sound:
            yield ClipPart(opened.piece, picture, sound)


def browser_plays_picture(parts: Sequence[ClipPart]) -> bool:
    return _is_one_run(parts, {part.picture for part in parts})


def browser_plays_sound(parts: Sequence[ClipPart]) -> bool:
    return _is_one_run(parts, {part.sound for part in parts}) and all(
        after.piece.start - before.piece.end < BREAK_SECONDS for before, after in itertools.pairwise(parts)
    )


def _is_one_run(parts: Sequence[ClipPart], formats: set[Format | None]) -> bool:
    """One file, or one camera's segments: two files may differ in more than their codecs show."""
    is_one = len(parts) == 1 or all(isinstance(part.piece, Segment) for part in parts)
    return is_one and len(formats) == 1 and all(one and one.plays for one in formats)


def _picture_of(tracks: Tracks, is_stamped: bool) -> Format | None:
    # A segment names both tracks, even if nothing came on one of them.
    if not (video := tracks.video) or (codec := video.codec_context).width <= 0:
        return None
    is_plain = codec.name == "h264" and codec.pix_fmt in BROWSER_PIXELS
    plays = is_stamped and is_plain and pixel_aspect(video) == (codec.sample_aspect_ratio or 1)
    return Format((codec.name, codec.width, codec.height, codec.extradata), plays)


def _sound_of(tracks: Tracks, is_stamped: bool) -> Format | None:
    if not tracks.audio or (codec := tracks.audio.codec_context).sample_rate <= 0:
        return None
    return Format((codec.sample_rate, codec.layout.name), is_stamped and codec.name == "aac" and not tracks.beside)
