"""Decoded frames become what perception takes: pictures at a set rate, and chunks of 16 kHz mono sound."""

import math

import av
import numpy as np

from framelore.config.streams import StreamSettings
from framelore.ingest.media import Frame, Sound
from framelore.ingest.stillness import Stillness
from framelore.ingest.viewfinder import Viewfinder
from framelore.models.skills import SAMPLE_RATE, Samples

CHUNK_SAMPLES = 5120
"""0.32 s. Shorter lowers the delay of live speech, and costs more calls."""
SOUND_SLACK = 0.1
"""Seconds by which time stamps may differ from the count of samples. Less turns a camera's jitter into breaks."""
STAMP_ROUNDING = 0.002
"""Seconds. Containers round time stamps, which must not move a frame into the slot before its own."""
STILL_FRAME_EVERY = 1.0
"""Seconds between the frames of a still scene. More saves work, and lets open records trail further."""


class FrameSampler:
    """Takes the first frame of each slot of 1/fps seconds, counted from the first frame, and fewer of a still scene."""

    def __init__(self, aspect: float, settings: StreamSettings) -> None:
        self.stillness = Stillness(aspect, settings.masks)
        self._viewfinder = Viewfinder(aspect, settings.max_side, settings.masks)
        self._fps = settings.fps
        self._first: float | None = None
        self._slot = -1
        self._taken = -math.inf
        self._passed_over: tuple[float, av.VideoFrame] | None = None

    def add(self, time: float, frame: av.VideoFrame) -> list[Frame]:
        if self._first is None:
            self._first = time
        slot = self._slot_of(time - self._first)
        if slot <= self._slot:
            return []
        self._slot = slot
        self.stillness.see(time, frame)
        if self.stillness.is_still and time - self._taken < STILL_FRAME_EVERY - STAMP_ROUNDING:
            self._passed_over = time, frame
            return []
        # The last frame before a change says until when things stood as they did.
        before = [] if self.stillness.is_still else self.finish()
        self._taken, self._passed_over = time, None
        return [*before, Frame(time, self._viewfinder.show(frame))]

    def want_next(self) -> None:
        """Take the next frame of a still scene too: no other may come for a while."""
        self._taken = -math.inf
        if self._passed_over:
            self._slot -= 1

    def finish(self) -> list[Frame]:
        """The newest frame, if it was passed over."""
        last, self._passed_over = self._passed_over, None
        return [Frame(last[0], self._viewfinder.show(last[1]))] if last else []

    def goes_before(self, one: float, other: float) -> bool:
        """Whether a frame at the one time takes the slot of a frame at the other."""
        first = self._first
        return first is not None and one < other and self._slot_of(one - first) == self._slot_of(other - first)

    def _slot_of(self, seconds: float) -> int:
        return math.floor((seconds + STAMP_ROUNDING) * self._fps)


class Resampler:
    """Gives float samples, a row for each channel, also when the input's rate or layout changes."""

    def __init__(self, rate: int, layout: str) -> None:
        self._rate = rate
        self._layout = layout
        self._input: tuple[int, str, str] | None = None
        self._resampler = av.AudioResampler()

    def convert(self, frame: av.AudioFrame) -> list[Samples]:
        tail = []
        kind = (frame.sample_rate, frame.format.name, frame.layout.name)
        if kind != self._input:
            tail = self.flush()
            self._input = kind
            # Without the limit, a mix of float channels can reach beyond 1.
            options = {"rematrix_maxval": "1"}
            self._resampler = av.AudioResampler("fltp", self._layout, self._rate, options=options, threads=1)
        return tail + self._resample(frame)

    def flush(self) -> list[Samples]:
        tail = self._resample(None) if self._input else []
        self._input = None
        return tail

    def _resample(self, frame: av.AudioFrame | None) -> list[Samples]:
        parts = (part.to_ndarray() for part in self._resampler.resample(frame))
        # On a few milliseconds of sound, nan_to_num and clip take as long as decoding it.
        return [np.minimum(np.maximum(np.where(np.isnan(part), np.float32(0), part), -1), 1) for part in parts]


class SoundCutter:
    """Cuts chunks that follow one another exactly, until the time stamps show a hole. Chunks never overlap."""

    def __init__(self) -> None:
        self._resampler = Resampler(SAMPLE_RATE, "mono")
        self._held: Samples = np.zeros(0, np.float32)
        self._start = -math.inf
        self._seconds_in = 0.0
        self._samples_out = 0

    def add(self, time: float, frame: av.AudioFrame) -> list[Sound]:
        late = time - (self._start + self._seconds_in)
        if late < -SOUND_SLACK:
            return []
        sounds = []
        if late > SOUND_SLACK:
            sounds = self.finish()
            self._start, self._seconds_in, self._samples_out = time, 0.0, 0
        self._seconds_in += frame.samples / frame.sample_rate
        return sounds + self._cut(self._resampler.convert(frame), CHUNK_SAMPLES)

    def finish(self) -> list[Sound]:
        return self._cut(self._resampler.flush(), 1)

    def _cut(self, parts: list[Samples], least: int) -> list[Sound]:
        self._held = np.concatenate([self._held, *(part[0] for part in parts)])
        sounds = []
        while len(self._held) >= least:
            chunk, self._held = self._held[:CHUNK_SAMPLES], self._held[CHUNK_SAMPLES:]
            sounds.append(Sound(self._start + self._samples_out / SAMPLE_RATE, chunk))
            self._samples_out += len(chunk)
        return sounds
