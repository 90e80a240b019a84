"""How the tracks of an MPEG-TS file change midway. Copied as they begin, they would not play from there on."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from framelore.ingest.codec.chained_tracks import ChainLink, broadcast_links, open_link
from framelore.ingest.codec.container import demux, open_file, origin_of, own_programme
from framelore.ingest.files.playback import PTS_WRAP_SECONDS

TrackKey = tuple[int, str]
"""A PID and its codec."""


@dataclass(frozen=True)
class Section:
    """The watched programme, between two changes of a PMT."""

    link: ChainLink
    start: float
    """Seconds from the file's start."""
    origin: float
    """The timestamp that the file's start has on this section's clock."""
    pictures: list[TrackKey]
    sounds: list[TrackKey]


def sections(path: Path) -> Iterator[Section]:
    """There is at least one. It reads the file."""
    with open_file(path) as container:
        origin, reached = origin_of(container), 0.0
    for link in broadcast_links(path) or [ChainLink(0, path.stat().st_size)]:
        try:
            container = open_link(path, link, "mpegts")
        except av.FFmpegError:
            # Tables alone, with no picture or sound before the next change.
            continue
        with container:
            first, own = origin_of(container), own_programme(container)
            own_origin = origin - round((origin + reached - first) / PTS_WRAP_SECONDS) * PTS_WRAP_SECONDS
            reached = first - own_origin + (container.duration or 0) / av.time_base
            pictures = [
                one for one in own if isinstance(one, av.VideoStream) and one.codec_context and one.codec_context.width
            ]
            sounds = sound_tracks(container)
            yield Section(link, first - own_origin, own_origin, [*map(key_of, pictures)], [*map(key_of, sounds)])


def key_of(track: Stream) -> TrackKey:
    return track.id, track.codec_context.codec.canonical_name if track.codec_context else ""


def sound_tracks(container: InputContainer) -> list[av.AudioStream]:
    """Of the watched programme. One whose sound begins late has no sample rate yet."""
    return [one for one in own_programme(container) if isinstance(one, av.AudioStream) and one.codec_context]


def sound_changes_format(path: Path, go_on: Callable[[], None]) -> bool:
    """Whether a track begins late, or AAC changes its rate or channels: Matroska states both just once."""
    with open_file(path) as container:
        tracks = {one.index: one for one in sound_tracks(container)}
        formats = defaultdict[int, set[int]](set)
        for packet in demux(container):
            go_on()
            if (track := tracks.get(packet.stream_index)) is None:
                continue
            if not track.codec_context.sample_rate:
                return True
            if key_of(track)[1] == "aac":
                # The profile, sample rate and channels in its ADTS header.
                formats[track.index].add(int.from_bytes(bytes(packet)[2:4]) & 0xFDC0)
        return any(len(seen) > 1 for seen in formats.values())
