"""One connection's packets go to the clip buffer and to the reader."""

from collections.abc import Callable
from functools import partial

import av

from framelore.config.streams import StreamSettings
from framelore.ingest.decoding import Decoder
from framelore.ingest.encoding import times_of
from framelore.ingest.handover import Item, Undecoded
from framelore.ingest.media import Frame
from framelore.ingest.recorder import Recorder
from framelore.ingest.sampling import FrameSampler, SoundCutter
from framelore.ingest.viewfinder import pixel_aspect


class PictureReception:
    """Takes packets whose stamps are in UTC. They are decoded here only where the recorder needs frames."""

    def __init__(
        self, video: av.VideoStream, settings: StreamSettings, recorder: Recorder, put: Callable[[Item], None]
    ) -> None:
        self._decoder = Decoder[av.VideoFrame](video)
        self._sampler = FrameSampler(pixel_aspect(video), settings)
        self._recorder = recorder
        self._put = put
        self._last: float | None = None

    def add(self, packet: av.Packet) -> None:
        # What comes before the first key frame would decode to grey smears.
        if self._last is not None or packet.is_keyframe:
            self._last = times_of(packet)[0]
            if self._recorder.copies_picture:
                self._recorder.add_picture(packet)
            self._pass_on(self._last, packet)

    def finish(self) -> None:
        if self._last is not None:
            self._pass_on(self._last, None)

    def _pass_on(self, time: float, packet: av.Packet | None) -> None:
        if self._recorder.copies_picture:
            self._put(Undecoded(time, packet is not None and packet.is_keyframe, partial(self._sample, packet)))
            return
        for shown, frame in self._decoder.decode(packet):
            self._recorder.add_frame(shown, frame)
            for sampled in self._sampler.add(shown, frame):
                self._put(sampled)

    def _sample(self, packet: av.Packet | None) -> list[Frame]:
        return [sampled for time, frame in self._decoder.decode(packet) for sampled in self._sampler.add(time, frame)]


class SoundReception:
    """Takes packets whose stamps are in UTC. Sound is cheap enough to decode on the recording thread."""

    def __init__(self, audio: av.AudioStream, recorder: Recorder, put: Callable[[Item], None]) -> None:
        self._decoder = Decoder[av.AudioFrame](audio)
        self._cutter = SoundCutter()
        self._recorder = recorder
        self._put = put

    def add(self, packet: av.Packet) -> None:
        frames = self._decoder.decode(packet)
        self._recorder.add_sound(packet, frames)
        for time, frame in frames:
            for sound in self._cutter.add(time, frame):
                self._put(sound)

    def finish(self) -> None:
        for sound in self._cutter.finish():
            self._put(sound)
