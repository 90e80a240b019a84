"""Resamples and mixes a source's audio tracks into chunks of 16 kHz sound."""

import math

import av
import numpy as np

from framelore.ingest.codec.channels import ChannelGrouper, is_silent
from framelore.ingest.codec.container import Tracks
from framelore.ingest.types.media import Sound
from framelore.models.skills import SAMPLE_RATE, Samples

CHUNK_SAMPLES = 5120
"""0.32 s. Shorter lowers the delay of live speech, and costs more calls."""
SOUND_SLACK = 0.1
"""Seconds by which timestamps may differ from the count of samples. Less turns a camera's jitter into breaks."""
MAX_LAG_SAMPLES = 2 * SAMPLE_RATE
"""How long one track is awaited while another goes on. More delays live speech beside a dead track."""
PAUSE_SAMPLES = 3 * SAMPLE_RATE
"""A track that is not listened to must be silent for so long to end its gap."""
RECORDERS_CODECS = ("pcm_", "flac", "alac", "wavpack")
"""In these any channel may be a microphone. Others hold surround sound, which has its speech in the centre."""
FRONT = "3.0"
"""Left, right and centre. Mixed into the other two, the speech in the centre may be drowned."""


class Resampler:
    """Gives float samples, a row for each channel, also when the input's rate or layout changes."""

    def __init__(self, rate: int, surround: str | None = "stereo") -> None:
        """`surround` is the layout that more than two channels are mixed down to. None keeps them."""
        self._rate = rate
        self._surround = surround
        self._input: tuple[int, str, str] | None = None
        self._resampler = av.AudioResampler()

    def convert(self, frame: av.AudioFrame) -> list[Samples]:
        tail = []
        kind = (frame.sample_rate, frame.format.name, frame.layout.name)
        if kind != self._input:
            tail = self.flush()
            self._input = kind
            layout = self._surround if frame.layout.nb_channels > 2 else None
            # Without the limit, a mix of float channels can reach beyond 1.
            options = {"rematrix_maxval": "1"}
            self._resampler = av.AudioResampler("flt", layout, self._rate, options=options, threads=1)
        return tail + self._resample(frame)

    def flush(self) -> list[Samples]:
        tail = self._resample(None) if self._input else []
        self._input = None
        return tail

    def _resample(self, frame: av.AudioFrame | None) -> list[Samples]:
        parts = (part.to_ndarray().reshape(part.samples, -1).T for part in self._resampler.resample(frame))
        # On a few milliseconds of sound, nan_to_num and clip take as long as decoding it.
        return [np.minimum(np.maximum(np.where(np.isnan(part), np.float32(0), part), -1), 1) for part in parts]


class _MixedTrack:
    """Places count samples from the start of the unbroken sound."""

    def __init__(self, stream: av.AudioStream, is_heard: bool) -> None:
        self.is_heard = is_heard
        self.resampler = Resampler(
            SAMPLE_RATE, None if stream.codec_context.name.startswith(RECORDERS_CODECS) else FRONT
        )
        self.due = -math.inf
        """When its next frame starts, if that follows on."""
        self.place = 0
        self.held: list[tuple[int, Samples]] = []

    def hold(self, parts: list[Samples]) -> None:
        for part in parts:
            self.held.append((self.place, part))
            self.place += part.shape[1]

    def take(self, first: int, last: int) -> Samples:
        due = [(place, part) for place, part in self.held if place < last]
        rows = np.zeros((max((len(part) for _, part in due), default=0), last - first), np.float32)
        for place, part in due:
            piece, at = part[:, max(first - place, 0) : last - place], max(place - first, 0)
            rows[: len(piece), at : at + piece.shape[1]] = piece
        self.held = [(place, part) for place, part in self.held if place + part.shape[1] > last]
        return rows


class Mixer:
    """Cuts chunks that follow one another exactly, until the timestamps show a hole. Chunks never overlap."""

    def __init__(self, tracks: Tracks) -> None:
        self._tracks = {one.index: _MixedTrack(one, one not in tracks.passed_over) for one in tracks.sounds}
        self._has_more = lambda: tracks.has_more or tracks.has_gained()
        self._grouper = ChannelGrouper()
        self._start = -math.inf
        self._given = 0
        self._partial_until = 0

    def add(self, index: int, time: float, frame: av.AudioFrame) -> list[Sound]:
        track, sounds = self._tracks[index], []
        late = time - track.due
        if late < -SOUND_SLACK:
            return []
        if late > SOUND_SLACK:
            if time > max(one.due for one in self._tracks.values()) + SOUND_SLACK:
                sounds = self.finish()
                self._begin(time)
            track.hold(track.resampler.flush())
            track.due, track.place = time, round((time - self._start) * SAMPLE_RATE)
        track.due += frame.samples / frame.sample_rate
        parts = track.resampler.convert(frame)
        track.hold(parts)
        if track.place < self._given - CHUNK_SAMPLES and not all(map(is_silent, parts)):
            self._partial_until = max(self._partial_until, self._given + 1)
        places = [one.place for one in self._tracks.values()]
        return sounds + self._cut(max(min(places), max(places) - MAX_LAG_SAMPLES), CHUNK_SAMPLES)

    def finish(self) -> list[Sound]:
        for track in self._tracks.values():
            track.hold(track.resampler.flush())
        return self._cut(max(track.place for track in self._tracks.values()), 1)

    def _begin(self, time: float) -> None:
        self._start, self._given, self._partial_until = time, 0, 0
        for track in self._tracks.values():
            track.due, track.place, track.held = -math.inf, 0, []

    def _cut(self, until: int, least: int) -> list[Sound]:
        sounds = []
        while until - self._given >= least:
            first, last = self._given, min(self._given + CHUNK_SAMPLES, until)
            channels: dict[tuple[int, int], Samples] = {}
            for index, track in self._tracks.items():
                rows = track.take(first, last)
                if track.is_heard:
                    channels |= {(index, channel): row for channel, row in enumerate(rows)}
                elif not is_silent(rows):
                    self._partial_until = last + PAUSE_SAMPLES
            voices, is_partial = self._grouper.voices(channels, last - first), first < self._partial_until
            sounds.append(
                Sound(self._start + first / SAMPLE_RATE, voices.pop(0), voices, is_partial or self._has_more())
            )
            self._given = last
        return sounds


def as_frames(sounds: list[Sound]) -> list[tuple[float, av.AudioFrame]]:
    """To record all that was heard as one track."""
    frames = [(sound.time, av.AudioFrame.from_ndarray(sound.mixed()[None], "fltp", "mono")) for sound in sounds]
    for _, frame in frames:
        frame.sample_rate = SAMPLE_RATE
    return frames
