"""One connection's packets go to the clip buffer and to the reader.

A sense that stops is reported as Faded. Media that was lost because we read too slowly is reported as Shed.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial

import av

from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.recorder import GAP_SECONDS, Recorder
from framelore.ingest.capture import health
from framelore.ingest.capture.freeze import FreezeDetector, brightness_of
from framelore.ingest.capture.health import SampleRateCheck, SenseFault
from framelore.ingest.capture.queue import CaptureItem, Undecoded
from framelore.ingest.codec.container import Tracks
from framelore.ingest.codec.decoder import Decoder, PictureDecoder
from framelore.ingest.codec.encoder import times_of
from framelore.ingest.codec.frame_skipper import FrameSkipper
from framelore.ingest.codec.mixing import SOUND_SLACK, Mixer, as_frames
from framelore.ingest.codec.sampling import LIVE_ZOOM_BYTES, FrameSampler
from framelore.ingest.codec.transform import pixel_aspect
from framelore.ingest.types.media import Faded, Frame, Shed, Sound
from framelore.ingest.types.starvation import ReadLag

AUDIO_GAP_SECONDS = 1.0
"""Seconds missing from the sound that make a gap. Less counts every lost packet as an outage."""
MAX_PACKET_SECONDS = 1.0
"""The most that one packet counts for, so that an interval which was skipped is not held against a sense."""

OngoingFault = tuple[SenseFault, float]
"""A fault, and for how many seconds it has lasted."""
Decoded = list[Frame | Faded | Shed]


class PictureReader:
    """Decodes and samples a track. Its calls come in order, on whichever thread decodes."""

    def __init__(
        self,
        video: av.VideoStream,
        settings: StreamSettings,
        start: float,
        freeze: FreezeDetector | None,
        keep: Callable[[float, av.VideoFrame], None] | None,
    ) -> None:
        """`keep` is given every frame, so with it every packet is decoded."""
        self.fault: OngoingFault | None = None
        self._decoder = PictureDecoder(video, hardware=settings.hardware_decoding)
        self._sampler = FrameSampler(pixel_aspect(video), settings, LIVE_ZOOM_BYTES)
        self._skipper = FrameSkipper(self._decoder, self._sampler)
        self._keep = keep
        self._freeze = freeze
        self._last_key: av.VideoFrame | None = None
        self._seen = self._fed = start
        self._floor = -math.inf
        self._undecodable = 0.0
        self._faded = False

    def read(self, packet: av.Packet | None) -> Decoded:
        """None flushes the frames that are buffered."""
        if packet is not None:
            time = times_of(packet)[1]
            self._undecodable += min(time - self._fed, MAX_PACKET_SECONDS)
            self._fed = time
        items = self._take(self._decoder.decode(packet) if self._keep else self._skipper.decode(packet))
        if packet is None:
            items += self._sampler.finish()
        frozen = self._freeze is not None and self._freeze.frozen
        failing = frozen or self._undecodable > GAP_SECONDS
        self.fault = (health.FROZEN if frozen else health.BAD_PICTURE, self._undecodable) if failing else None
        return items + self._emit_faded(self._seen) if failing else items

    def fade(self, until: float) -> Decoded:
        """The packets have stopped."""
        return self._take(self._skipper.wake()) + self._emit_faded(until)

    def shed(self, until: float) -> Decoded:
        """The packets after that time were lost, since we did not read them."""
        frames = [*self._take(self._skipper.wake()), *self._sampler.finish()]
        self._floor = max(self._floor, until)
        return [*frames, Shed(self._seen, until, "sight", 0)]

    def _emit_faded(self, until: float) -> Decoded:
        """Frames up to `until` that the decoder still holds are dropped: coming late, they would end the gap."""
        self._floor = max(self._floor, until)
        faded, self._faded = self._faded, True
        return [] if faded else [*self._sampler.finish(), Faded(self._seen, "sight")]

    def _take(self, frames: Iterable[tuple[float, av.VideoFrame]]) -> Decoded:
        items: Decoded = []
        for time, frame in frames:
            if self._keep:
                self._keep(time, frame)
            # A key frame that the frame skipper shows again is no repeat of the camera's.
            if self._freeze and frame.key_frame and frame is not self._last_key and self._freeze.wants(time):
                self._last_key = frame
                self._freeze.look(time, brightness_of(frame))
            if time > self._floor and not (self._freeze and self._freeze.frozen):
                self._seen, self._undecodable, self._faded = max(self._seen, time), 0, False
                items += self._sampler.add(time, frame)
        return items


class VideoHandler:
    """Takes packets whose timestamps are in UTC. They are decoded here only where the recorder needs frames."""

    def __init__(
        self,
        reader: PictureReader,
        recorder: Recorder,
        put: Callable[[CaptureItem], None],
        start: float,
        may_hold: bool,
        lag: ReadLag,
    ) -> None:
        """`may_hold` says that a long wait between two frames is no gap."""
        self._may_hold = may_hold
        self._lag = lag
        self._reader = reader
        self._recorder = recorder
        self._put = put
        self._last: float | None = None
        self._newest = start
        self._last_active = 0.0
        self._excused = -math.inf
        """Up to when a lack of packets was put down to our own lag."""
        self._faded = False

    def add(self, packet: av.Packet, elapsed: float) -> None:
        # What comes before the first key frame would decode to grey smears.
        if self._last is not None or packet.is_keyframe:
            is_told = self._faded or self._excused > self._last_active
            if (gap := times_of(packet)[0] - self._newest) > GAP_SECONDS and not (self._may_hold or is_told):
                if self._lag.explain(gap):
                    self._emit(False, partial(self._reader.shed, self._newest))
                else:
                    self._fade()
            self._last = times_of(packet)[0]
            self._newest, self._last_active, self._faded = max(self._newest, self._last), elapsed, False
            if self._recorder.copies_picture:
                self._recorder.add_picture(packet)
            self._read(packet)

    def check(self, elapsed: float) -> OngoingFault | None:
        """`elapsed` is the seconds of media that the connection has brought, on any track."""
        if (silent := elapsed - max(self._last_active, self._excused)) <= GAP_SECONDS:
            return self._reader.fault
        if not self._faded and self._lag.explain(silent):
            # A server drops the picture first for a reader that lags, and then waits for a key frame.
            self._excused = elapsed
            self._emit(False, partial(self._reader.shed, self._newest))
            return None
        self._fade()
        return health.NO_KEY_FRAME if self._last is None else health.NO_PICTURE, silent

    def finish(self) -> None:
        if self._last is not None:
            self._read(None)

    def _fade(self) -> None:
        if not self._faded:
            self._faded = True
            self._emit(False, partial(self._reader.fade, self._newest))

    def _read(self, packet: av.Packet | None) -> None:
        self._emit(packet is not None and packet.is_keyframe, partial(self._reader.read, packet))

    def _emit(self, key: bool, decode: Callable[[], Decoded]) -> None:
        if self._recorder.copies_picture:
            self._put(Undecoded(self._last or self._newest, key, decode))
        else:
            for item in decode():
                self._put(item)


class AudioHandler:
    """Takes packets whose timestamps are in UTC. Sound is cheap enough to decode on the recording thread."""

    def __init__(
        self,
        tracks: Tracks,
        recorder: Recorder,
        put: Callable[[CaptureItem], None],
        start: float,
        rate_check: SampleRateCheck,
        lag: ReadLag,
    ) -> None:
        self._decoders = {track.index: Decoder[av.AudioFrame](track) for track in tracks.sounds}
        self._main_track = tracks.sounds[0].index
        self._records_mix = bool(tracks.beside)
        self._mixer = Mixer(tracks)
        self._recorder = recorder
        self._put = put
        self._rate_check = rate_check
        self._lag = lag
        self._end: float | None = None
        self._start = start
        self._last_active = 0.0
        self._fed = self._excused = -math.inf
        self._faded = False

    def add(self, packet: av.Packet, elapsed: float) -> None:
        index = packet.stream_index
        frames = self._decoders[index].decode(packet)
        if index != self._main_track and not self._records_mix and elapsed - self._last_active > GAP_SECONDS:
            # A track that is not listened to must not hide that the one which is has stopped.
            return
        self._fed = elapsed
        if frames and index == self._main_track:
            seconds = sum(frame.samples / frame.sample_rate for _, frame in frames)
            self._rate_check.hear(seconds, not self._rate_check.wrong and self._gap_before(frames[0][0]) > SOUND_SLACK)
        if self._rate_check.wrong:
            self._fade()
            return
        if index == self._main_track and not self._records_mix:
            self._recorder.add_sound(packet, frames)
        for time, frame in frames:
            if index == self._main_track or self._records_mix:
                if (gap := self._gap_before(time)) > AUDIO_GAP_SECONDS and not self._faded:
                    if self._excused > self._last_active or self._lag.explain(gap):
                        self.finish()
                        self._put(Shed(time - gap, time, "hearing", 0))
                    else:
                        self._fade()
                end = time + frame.samples / frame.sample_rate
                self._end = max(end, self._end or end) if self._records_mix else end
                self._last_active, self._faded = elapsed, False
            self._emit(self._mixer.add(index, time, frame))

    def check(self, elapsed: float) -> OngoingFault | None:
        silent = elapsed - max(self._last_active, self._excused)
        if silent <= GAP_SECONDS and not self._rate_check.wrong:
            return None
        if not (self._faded or self._rate_check.wrong) and self._lag.explain(silent):
            self._excused, since = elapsed, self._end or self._start
            self.finish()
            self._put(Shed(since, since, "hearing", 0))
            return None
        self._fade()
        if elapsed - self._fed < AUDIO_GAP_SECONDS:
            return health.WRONG_RATE if self._rate_check.wrong else health.BAD_SOUND, elapsed - self._last_active
        # Many cameras announce sound and never send any.
        return None if self._end is None else (health.NO_SOUND, elapsed - self._last_active)

    def finish(self) -> None:
        self._emit(self._mixer.finish())

    def _emit(self, sounds: list[Sound]) -> None:
        if self._records_mix:
            self._recorder.add_sound_frames(as_frames(sounds))
        for sound in sounds:
            self._put(sound)

    def _gap_before(self, time: float) -> float:
        return 0 if self._end is None else time - self._end

    def _fade(self) -> None:
        if not self._faded:
            self._faded = True
            self.finish()
            self._put(Faded(self._end or self._start, "hearing"))
