"""An HLS broadcast. Each segment is demuxed alone, so a discontinuity or a damaged one costs nothing beyond it."""

import heapq
import io
import itertools
import math
import os
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import av
import httpx
from av.stream import Stream

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.container import Tracks, choose_tracks, demux, seconds
from framelore.ingest.codec.encoder import restamp
from framelore.ingest.sources.base import Connection, Outage
from framelore.ingest.sources.byte_streams import EMPTY, open_media
from framelore.ingest.sources.hls.fetcher import NO_SEGMENTS, Bookmark, BroadcastEnded, Download, Fetcher, load_listing
from framelore.ingest.sources.hls.playlist import choose, list_segments, parse
from framelore.ingest.sources.hls.subtitles import CueTimeline, SubtitleFetcher
from framelore.ingest.sources.hls.timeline import PlaylistCursor, Timeline
from framelore.ingest.sources.hls.variables import Variables
from framelore.ingest.sources.http_client import HttpClient, resolve
from framelore.ingest.sources.pacing import CATCH_UP_SPEED, BroadcastClock, Pacer
from framelore.ingest.types.media import Cue

PACKED_STAMP = b"com.apple.streaming.transportStreamTimestamp\0"
"""A segment of bare sound has no stamps. An ID3 frame of this name gives its first, at 90 kHz."""
MAX_DAMAGED = 3
"""Segments in a row that can't be read, and end the connection."""
MAX_STRAY = 5.0
"""Seconds, beyond twice a segment's length, at which a stamp in it is taken for damage."""
ROOM = 0.25
"""Seconds left free after the connection before, for its last sound and for frames that are decoded early."""
UNREADABLE = "no segment of the recording holds a picture or sound that can be read. Check the server."


class TimedPacket(NamedTuple):
    decoded: float
    shown: float
    packet: av.Packet
    rendition: int
    download: Download


class TracksChanged(Exception):
    """The tracks or their codecs are no longer those of this connection."""


@dataclass
class _OpenSegment:
    download: Download
    container: av.container.InputContainer
    streams: dict[str, Stream]


class HlsReader:
    """Lasts over all connections of a source."""

    def __init__(self, settings: StreamSettings, clock: BroadcastClock) -> None:
        self.finished = False
        """It was a recording, and there is no more of it."""
        self._settings = settings
        self._clock = clock
        self._bookmarks = (Bookmark(), Bookmark())
        self._timeline = Timeline()
        self._cues: CueTimeline | None = None
        self._played = False
        self._sound_track, self._has_more = settings.sound_track, False
        self.is_recording = False

    @property
    def begun(self) -> bool:
        return self._bookmarks[0].last is not None

    @contextmanager
    def connect(self, web: HttpClient, url: httpx.URL, content: bytes, stop: threading.Event) -> Iterator[Connection]:
        with ExitStack() as stack:
            fetchers = [stack.enter_context(closing(fetcher)) for fetcher in self._fetchers(web, url, content, stack)]
            kinds = [{"video"}, {"audio"}] if len(fetchers) > 1 else [{"video", "audio"}]
            kinds = [{"audio"}] if self._settings.variant == "audio" else kinds
            renditions = [
                self._parts(rendition, fetcher, kinds[rendition], stop) for rendition, fetcher in enumerate(fetchers)
            ]
            for rendition in renditions:
                stack.callback(rendition.close)
            # Tracks from several containers need one that numbers them, and that outlives every segment.
            holder = stack.enter_context(av.open(os.devnull, "w", format="null"))
            streams: dict[str, Stream] = {}
            packets = []
            for number, rendition in enumerate(renditions):
                try:
                    first = next(rendition, None)
                except BroadcastEnded as ended:
                    if self.is_recording and not self._played:
                        raise self._unplayable(ended) from None
                    self.finished = self.is_recording
                    raise
                if first is None:
                    raise Outage("the stream was stopped.")
                streams |= {kind: holder.add_stream_from_template(one, True) for kind, one in first.streams.items()}
                packets.append(self._packets(number, itertools.chain([first], rendition), streams))
            video, audio = streams.get("video"), streams.get("audio")
            assert isinstance(video, av.VideoStream | None) and isinstance(audio, av.AudioStream | None)
            self._clock.on_air = True
            self._timeline.begin(self._clock.newest + ROOM)
            yield Connection(Tracks(video, audio, has_more=self._has_more), self._paced(packets, stop))

    def _fetchers(self, web: HttpClient, url: httpx.URL, content: bytes, stack: ExitStack) -> Iterator[Fetcher]:
        self._cues = subtitles = None
        variables = Variables(url, {})
        playlist = parse(content, variables)
        if playlist.is_variant:
            settings = self._settings
            names, self._sound_track, self._has_more, subtitles = choose(
                playlist, settings.variant, settings.languages, settings.sound_track
            )
            loads = [partial(load_listing, web, resolve(url, name), variables.values) for name in names]
            listings = [(load, load()) for load in loads]
        else:
            listings = [(partial(load_listing, web, url, {}), list_segments(playlist, url))]
        if (main := listings[0][1]).ended and not self.begun:
            if self._clock.has_past and main.on_demand:
                self.finished = True
                raise Outage("the playlist is a recording, which this stream may hold already. Give it a new name.")
            if self._clock.has_past:
                raise BroadcastEnded
            self.is_recording = True
        if subtitles and "speech" in self._settings.stages:
            address, language = subtitles
            # An address that is refused, like any other failure, costs only the subtitles.
            fetcher = SubtitleFetcher(
                web, lambda: load_listing(web, resolve(url, address), variables.values), self.is_recording
            )
            self._cues = CueTimeline(stack.enter_context(closing(fetcher)).take, language)
        for (load, listing), bookmark in zip(listings, self._bookmarks, strict=False):
            max_age = self._settings.clips.max_hours * 3600
            cursor = PlaylistCursor(bookmark.last, self._clock.newest, max_age, self.is_recording)
            yield Fetcher(web, load, listing, cursor, bookmark)

    def _parts(
        self, rendition: int, fetcher: Fetcher, kinds: set[str], stop: threading.Event
    ) -> Generator[_OpenSegment]:
        damaged = 0
        while download := fetcher.take(stop):
            try:
                part = self._open_part(download, kinds)
            except Outage:
                # Or each new connection would fail at the same segments, for as long as they are listed.
                self._bookmarks[rendition].last = download.slot.segment
                if (damaged := damaged + 1) >= MAX_DAMAGED:
                    raise
                continue
            with part.container:
                damaged = 0
                yield part

    def _open_part(self, download: Download, kinds: set[str]) -> _OpenSegment:
        container = open_media(io.BytesIO(download.content))
        tracks = choose_tracks(container, self._settings.languages, self._sound_track)
        streams: dict[str, Stream] = {
            one.type: one for one in (tracks.video, tracks.audio) if one and one.type in kinds
        }
        self._has_more |= "audio" in kinds and (tracks.has_more or len(tracks.sounds) > 1)
        if not streams:
            container.close()
            raise Outage(EMPTY)
        return _OpenSegment(download, container, streams)

    def _packets(
        self, rendition: int, parts: Iterator[_OpenSegment], streams: dict[str, Stream]
    ) -> Iterator[TimedPacket]:
        known = None
        for part in parts:
            configs = {kind: _codec_config(stream, part) for kind, stream in part.streams.items()}
            known = known or configs
            if not configs.items() <= known.items():
                raise TracksChanged
            kinds = {stream.index: kind for kind, stream in part.streams.items()}
            origin = _packed_origin(part.download.content)
            stamped = []
            for packet in demux(part.container):
                shown, decoded = seconds(packet.pts, packet), seconds(packet.dts, packet)
                if packet.stream_index in kinds and (shown := decoded if shown is None else shown) is not None:
                    packet.stream = streams[kinds[packet.stream_index]]
                    stamped.append((origin + (shown if decoded is None else decoded), origin + shown, packet))
            if stamped:
                # A segment's date is that of its picture. Its sound may begin a little to either side.
                pictures = [shown for _, shown, packet in stamped if packet.stream and packet.stream.type == "video"]
                start = min(pictures or [shown for _, shown, _ in stamped])
                offset = self._timeline.place(rendition, part.download.slot, start, part.download.missed)
                if self._cues and rendition == 0:
                    self._cues.play(part.download.slot, start, start + offset)
                reach = 2 * part.download.slot.segment.duration + MAX_STRAY
                for decoded, shown, packet in sorted(stamped, key=lambda one: one[0]):
                    if max(abs(decoded - start), abs(shown - start)) < reach:
                        yield TimedPacket(decoded + offset, shown + offset, packet, rendition, part.download)

    def _paced(self, renditions: list[Iterator[TimedPacket]], stop: threading.Event) -> Iterator[av.Packet | Cue]:
        pacer = Pacer(stop, 1, math.inf) if self.is_recording else Pacer(stop, CATCH_UP_SPEED)
        try:
            # The next connection begins at the segment that changed.
            with suppress(TracksChanged):
                for timed in heapq.merge(*renditions, key=lambda timed: timed.decoded):
                    if not pacer.wait(timed.decoded):
                        return
                    bookmark, segment = self._bookmarks[timed.rendition], timed.download.slot.segment
                    if bookmark.last is not segment:
                        bookmark.last = segment
                        bookmark.fingerprints.append(timed.download.fingerprint)
                    self._played = True
                    yield restamp(timed.packet, timed.shown, timed.decoded)
                    for cue in self._cues.due(timed.shown) if self._cues else ():
                        yield replace(cue, time=cue.time - timed.shown, end=cue.end - timed.shown)
        except BroadcastEnded:
            if not self.is_recording:
                raise
            self.finished = True

    def _unplayable(self, ended: BroadcastEnded) -> Outage:
        """A recording of which nothing could be played has not ended. The next try begins it afresh."""
        self._bookmarks = (Bookmark(), Bookmark())
        return Outage(NO_SEGMENTS.format(ended.refused) if ended.refused else UNREADABLE)


def _codec_config(stream: Stream, part: _OpenSegment) -> tuple[str, bytes | None]:
    """What a decoder can't follow a change of. MPEG-TS describes its tracks as it goes; MP4 does so once."""
    codec = stream.codec_context
    assert codec, "Only tracks that can be decoded are taken."
    return codec.name, codec.extradata if "mp4" in part.container.format.name else None


def _packed_origin(content: bytes) -> float:
    at = content.find(PACKED_STAMP, 0, 4096) if content.startswith(b"ID3") else -1
    return int.from_bytes(content[at + len(PACKED_STAMP) :][:8]) / 90_000 if at >= 0 else 0
