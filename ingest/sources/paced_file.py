"""A file as a live source: it is paced in real time, as a camera would send it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import av
import structlog
from av.container import InputContainer

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.codec.container import Tracks, choose_tracks, demux, open_file, seconds
from framelore.ingest.codec.decoder import Decoder
from framelore.ingest.codec.probe import MediaFile, packet_ends, probe
from framelore.ingest.codec.transform import Rotation, pixel_aspect
from framelore.ingest.files.playback import check_whole, starts_again
from framelore.ingest.files.subtitles import read_cues
from framelore.ingest.sources.base import Connection, Outage, Source
from framelore.ingest.types.media import Cue

log = structlog.get_logger()


class PacedFile(Source):
    plays_once = is_file = True

    def __init__(self, path: Path, settings: StreamSettings) -> None:
        self.file = probe(path)
        if rate := self.file.frame_rate:
            log.warning(
                "the file states no frame rate, so its pace is a guess",
                file=str(path),
                frames_a_second=rate,
                cure="use `framelore replay --frame-rate N`, or copy it: ffmpeg -r N -i FILE -c copy NEW.mp4",
            )
        self._cues = read_cues(self.file.path, self.file.duration, settings)
        self._turned = _is_turned(self.file)
        self._languages, self._sound_track = settings.languages, settings.sound_track

    @contextmanager
    def connect(self, stop: threading.Event) -> Iterator[Connection]:
        try:
            container = open_file(self.file.path)
        except av.FFmpegError as error:
            raise Outage(f"{self.file.path}: {error.strerror}.") from None
        with container:
            tracks = choose_tracks(container, self._languages, self._sound_track)
            yield Connection(tracks, self._read(container, tracks, stop), self._turned)

    def _read(self, container: InputContainer, tracks: Tracks, stop: threading.Event) -> Iterator[av.Packet | Cue]:
        began = time.monotonic()
        cues = self._cues[::-1]
        position = reached = spliced = 0.0
        # Any track may be the one that gives the file its length.
        for packet, end in packet_ends(container):
            if packet.stream not in tracks.streams:
                reached = max(reached, end)
                continue
            if starts_again(end + spliced, position):
                spliced = position - end
            position = end + spliced - (seconds(packet.duration, packet) or 0)
            reached = max(reached, end + spliced)
            if stop.wait(min(position - spliced, self.file.duration) + spliced - (time.monotonic() - began)):
                return
            yield packet
            while cues and cues[-1].time <= position:
                cue = cues.pop()
                yield replace(cue, time=cue.time - position, end=cue.end - position)
        try:
            check_whole(self.file, reached)
        except InputError as error:
            raise Outage(str(error)) from None


def _is_turned(file: MediaFile) -> bool:
    with open_file(file.path) as container:
        if (video := choose_tracks(container).video) is None:
            return False
        decoder = Decoder[av.VideoFrame](video)
        frames = (frame for packet in demux(container, Tracks(video, None)) for _, frame in decoder.decode(packet))
        first = next(frames, None)
        return pixel_aspect(video) != 1 or (first is not None and Rotation.of(first) != Rotation())
