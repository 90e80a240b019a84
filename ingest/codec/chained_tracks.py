"""Chained Ogg, and MPEG-TS whose PMT changes. FFmpeg knows only the first tracks, so each link is opened alone."""

import mmap
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from av.container import InputContainer

from framelore.ingest.codec.container import open_input

OGG_FIRST_PAGE = re.compile(rb"OggS\x00\x02.{12}\x00{4}", re.DOTALL)
OGG_HEADER_BYTES = 27
PROGRAMME_TABLE = re.compile(rb"\x47[\x40-\x5f].[\x10-\x1f]\x00\x02[\xb0-\xb3]...[\xc1-\xff]\x00\x00", re.DOTALL)
"""The start of an MPEG-TS packet that begins a PMT."""
TS_PACKET_BYTES = 188
SETTLED_TABLES = 10
"""When one programme's table has come so often, those of all that were on the air have come."""
SOUND_TYPES = frozenset({0x03, 0x04, 0x0F, 0x11, 0x1C, 0x81, 0x87})
"""The stream types of MPEG audio, AAC and AC-3."""
PRIVATE_TYPE = 0x06
SOUND_DESCRIPTORS = frozenset({0x6A, 0x7A, 0x7B, 0x7C, 0x7F})
"""By which DVB tells that a private track is AC-3, E-AC-3, DTS, AAC or Opus."""


@dataclass(frozen=True)
class ChainLink:
    first: int
    last: int
    """Bytes."""
    start: float = 0
    end: float = 0
    """Seconds from the file's start, for a link that has a clock of its own."""
    leap: float = 0
    """Seconds. Of Vorbis that was joined in mid-title, FFmpeg stamps the first page from 0, and the rest truly."""


def open_link(path: Path, link: ChainLink, format_: str) -> InputContainer:
    return open_input(f"subfile,,start,{link.first},end,{link.last},,:file:{path}", format_)


def ogg_links(path: Path) -> list[ChainLink]:
    """A saved radio stream begins one at each title. Empty where there is just one."""
    with _mapped(path) as data:
        starts, previous_end = [], -1
        for at in [page.start() for page in OGG_FIRST_PAGE.finditer(data)]:
            # The first pages of a link's tracks stand together.
            if at != previous_end:
                starts.append(at)
            body = at + OGG_HEADER_BYTES + int.from_bytes(data[at + OGG_HEADER_BYTES - 1 : at + OGG_HEADER_BYTES])
            previous_end = body + sum(data[at + OGG_HEADER_BYTES : body])
        return _between(starts, len(data))


def broadcast_links(path: Path) -> list[ChainLink]:
    """MPEG-TS begins one where a programme lists other tracks. Empty where there is just one. It reads the file."""
    with _mapped(path) as data:
        starts, seen = [0], Counter[bytes]()
        listed: dict[bytes, bytes] = {}
        pending: dict[bytes, tuple[bytes, int]] = {}
        for at in map(re.Match.start, PROGRAMME_TABLE.finditer(data)):
            table = data[at + 5 : at + TS_PACKET_BYTES]
            programme, tracks = table[3:5], b"".join(entry[:3] for entry in _entries(table))
            # A change counts once it is repeated: a single table may be damaged.
            before, since = pending.get(programme, (None, at))
            if before != tracks:
                pending[programme] = tracks, at
            elif listed.get(programme) != tracks:
                if programme in listed or max(seen.values()) >= SETTLED_TABLES:
                    starts.append(since)
                listed[programme] = tracks
            seen[programme] += 1
        return _between(sorted(starts), len(data))


class ListedSound:
    """Counts the sound tracks that the newest PMTs of a live MPEG-TS list. Other formats list none."""

    def __init__(self) -> None:
        self._pids: dict[bytes, set[bytes]] = {}

    @property
    def count(self) -> int:
        return len(set().union(*self._pids.values()))

    def add(self, data: bytes) -> None:
        for at in map(re.Match.start, PROGRAMME_TABLE.finditer(data)):
            # A table that is cut in two comes again.
            if at + TS_PACKET_BYTES <= len(data):
                table = data[at + 5 : at + TS_PACKET_BYTES]
                self._pids[table[3:5]] = {entry[1:3] for entry in _entries(table) if _is_sound(entry)}


def _is_sound(entry: bytes) -> bool:
    at = 5
    while entry[0] == PRIVATE_TYPE and at + 1 < len(entry):
        if entry[at] in SOUND_DESCRIPTORS:
            return True
        at += 2 + entry[at + 1]
    return entry[0] in SOUND_TYPES


def _entries(table: bytes) -> Iterator[bytes]:
    """Of each track: its codec, its PID, and from the sixth byte its descriptors."""

    def length(at: int) -> int:
        return int.from_bytes(table[at : at + 2]) & 0xFFF

    at = 12 + length(10)
    while at + 5 <= min(length(1) - 1, len(table)):
        yield table[at : (at := at + 5 + length(at + 3))]


def _between(starts: list[int], size: int) -> list[ChainLink]:
    return [ChainLink(first, last) for first, last in pairwise([*starts, size])] if starts[1:] else []


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data
