"""Parses HLS playlists (M3U8): the variant to take, and which segments are new."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC
from itertools import accumulate
from typing import NamedTuple

import httpx
import langcodes
import m3u8

from framelore.ingest.codec.container import NoSuchTrack
from framelore.ingest.sources import drm
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.hls.variables import Variables
from framelore.ingest.sources.http_client import resolve

SOUND_CODECS = ("mp4a", "ac-3", "ec-3", "opus", "flac", "mp3", "alac")
SAME_MOMENT = 0.25
"""Seconds by which two listings may differ on a segment's date."""
CLOCK_RESET = 120.0
"""Seconds. A playlist whose dates lie further back than what we hold has a wrong clock, and is not just late."""


@dataclass(frozen=True)
class Resource:
    url: httpx.URL
    span: tuple[int, int] | None = None
    key: httpx.URL | None = None
    iv: bytes = b""


@dataclass(frozen=True)
class HlsSegment:
    number: int
    duration: float
    media: Resource
    header: Resource | None = None
    """The initialization section (EXT-X-MAP) that an fMP4 segment needs before it."""
    date: float | None = None
    """When it went on air, by EXT-X-PROGRAM-DATE-TIME."""
    is_gap: bool = False
    discontinuity: int = 0
    """How many came before it. Each may begin the stamps afresh."""


@dataclass(frozen=True)
class Listing:
    segments: list[HlsSegment]
    target: float
    """Seconds in the longest segment."""
    ended: bool = False
    on_demand: bool = False

    @property
    def edge(self) -> float | None:
        """When its last segment ends, by its own dates."""
        last = self.segments[-1] if self.segments else None
        return last.date + last.duration if last and last.date is not None else None

    def after(self, last: HlsSegment) -> list[HlsSegment] | None:
        """None where it has gone back: the encoder began again, or a cache gave an old copy."""
        same = next((segment for segment in self.segments if segment.number == last.number), None)
        if last.date is not None and self.edge is not None:
            if not (same and abs((same.date or 0) - last.date) < SAME_MOMENT):
                if self.edge < last.date - CLOCK_RESET:
                    return None
                return [segment for segment in self.segments if (segment.date or 0) > last.date + last.duration / 2]
        elif self.segments and self.segments[-1].number < last.number:
            return None
        return [segment for segment in self.segments if segment.number > last.number]


def parse(content: bytes, variables: Variables) -> m3u8.M3U8:
    """Raises Outage."""
    text = variables.substitute(content.decode("utf-8-sig", "replace").strip())
    drm.check_playlist(text)
    try:
        if text.startswith("#EXTM3U"):
            return m3u8.M3U8(text)
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, OverflowError):
        pass
    raise Outage("the HLS playlist is damaged. Check the URL, and the encoder.")


class SubtitleRendition(NamedTuple):
    address: str
    language: str


class Choice(NamedTuple):
    addresses: list[str]
    """That of a variant, and that of its sound where it is apart."""
    sound_track: int | None
    """What is left to choose within the segments."""
    has_more: bool
    """There is other sound, which no setting rules out."""
    subtitles: SubtitleRendition | None = None


def choose(master: m3u8.M3U8, wanted: int | str, languages: Sequence[str], sound_track: int | None = None) -> Choice:
    variants = sorted(master.playlists, key=lambda one: (_height(one), one.stream_info.bandwidth or 0))
    if not variants:
        raise Outage("the HLS playlist lists no variant that can be played.")
    pictures = [one for one in variants if not _is_sound(one)] or variants
    if wanted == "audio":
        variant = next(filter(_is_sound, reversed(variants)), variants[0])
    else:
        most = wanted if isinstance(wanted, int) else math.inf if wanted == "best" else -1
        variant = next((one for one in reversed(pictures) if _height(one) <= most), pictures[0])

    def rank(sound: m3u8.Media) -> tuple[bool, int, bool]:
        return "describes-video" in (sound.characteristics or ""), _place(sound, languages), sound.default != "YES"

    group = [one for one in master.media if one.type == "AUDIO" and one.group_id == variant.stream_info.audio]
    if sound_track and group[1:]:
        if sound_track > len(group):
            raise Outage(str(NoSuchTrack(sound_track, len(group))))
        group, sound_track = [group[sound_track - 1]], None
    sound = min(group, key=rank, default=None)
    if sound and _place(sound, languages) < len(languages):
        group = [one for one in group if _place(one, languages) < len(languages)]
    addresses = [variant.uri]
    if sound and sound.uri:
        addresses = [sound.uri] if wanted == "audio" or _is_sound(variant) else [variant.uri, sound.uri]
    # The same sound may be listed again for more channels.
    has_more = len({(one.language or one.name, rank(one)[0]) for one in group}) > 1
    spoken = [language] if sound and (language := _language(sound)) else []
    return Choice(addresses, sound_track, has_more, _subtitles(master, variant, languages, spoken))


def _subtitles(
    master: m3u8.M3U8, variant: m3u8.Playlist, languages: Sequence[str], spoken: list[str]
) -> SubtitleRendition | None:
    """Forced ones hold only signs and foreign lines. One in an unwanted language is taken only as the default."""
    wanted = [one for one in spoken if one in languages or not languages] + list(languages)
    usable = [
        one
        for one in master.media
        if (one.type, one.group_id) == ("SUBTITLES", variant.stream_info.subtitles) and one.uri and one.forced != "YES"
        if one.default == "YES" or not wanted or _language(one) in (*wanted, "")
    ]
    best = min(usable, key=lambda one: (_place(one, wanted), one.default != "YES"), default=None)
    return best and SubtitleRendition(best.uri, _language(best))


def _language(rendition: m3u8.Media) -> str:
    valid = rendition.language and langcodes.tag_is_valid(rendition.language)
    return (langcodes.Language.get(rendition.language).language or "") if valid else ""


def _place(rendition: m3u8.Media, languages: Sequence[str]) -> int:
    return languages.index(language) if (language := _language(rendition)) in languages else len(languages)


def list_segments(playlist: m3u8.M3U8, base: httpx.URL) -> Listing:
    """Raises Outage."""
    segments: list[HlsSegment] = []
    try:
        discontinuity = playlist.discontinuity_sequence or 0
        for number, entry in enumerate((one for one in playlist.segments if one.uri), playlist.media_sequence or 0):
            before = segments[-1].media.span if segments else None
            media = Resource(resolve(base, entry.uri), _span(entry.byterange, sum(before or ())))
            if entry.key and entry.key.method == "AES-128":
                iv = (int(entry.key.iv, 16) if entry.key.iv else number).to_bytes(16)
                media = replace(media, key=resolve(base, entry.key.uri), iv=iv)
            header = None
            if section := entry.init_section:
                header = replace(media, url=resolve(base, section.uri), span=_span(section.byterange, 0))
            moment = entry.current_program_date_time
            date = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None
            if not 0 <= entry.duration < math.inf:
                raise ValueError
            discontinuity += entry.discontinuity
            segments.append(HlsSegment(number, entry.duration, media, header, date, bool(entry.gap_tag), discontinuity))
    except (ValueError, TypeError, AttributeError, OverflowError):
        raise Outage("the HLS playlist is damaged. Check the URL, and the encoder.") from None
    on_demand = (playlist.playlist_type or "").lower() == "vod"
    target = max([playlist.target_duration or 1, *(segment.duration for segment in segments)])
    return Listing(_dated(segments), target, playlist.is_endlist or on_demand, on_demand)


def _dated(segments: list[HlsSegment]) -> list[HlsSegment]:
    """Some servers date only their newest segments."""
    first = next((index for index, segment in enumerate(segments) if segment.date is not None), 0)
    earlier = segments[:first][::-1]
    backs = accumulate(segment.duration for segment in earlier)
    dated = [replace(one, date=(segments[first].date or 0) - back) for one, back in zip(earlier, backs, strict=True)]
    return dated[::-1] + segments[first:]


def _span(byte_range: str | None, follows: int) -> tuple[int, int] | None:
    if not byte_range:
        return None
    length, _, offset = byte_range.partition("@")
    return int(offset or follows), int(length)


def _height(variant: m3u8.Playlist) -> int:
    return (variant.stream_info.resolution or (0, 0))[1]


def _is_sound(variant: m3u8.Playlist) -> bool:
    codecs = (variant.stream_info.codecs or "video").lower().split(",")
    return not _height(variant) and all(codec.strip().startswith(SOUND_CODECS) for codec in codecs)
