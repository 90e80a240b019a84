"""A live stream whose film is all in the clip buffer, and is fed by hand with stretches of it shed."""

import asyncio
from contextlib import asynccontextmanager, suppress
from itertools import groupby, pairwise
from math import ceil, inf

import av
import cv2
import numpy as np
import pytest

from framelore.config.settings import load_settings
from framelore.daemon.service import open_service
from framelore.daemon.streams import backfill, runner
from framelore.daemon.streams.events import EventPublisher
from framelore.daemon.streams.load_shedding import LoadShedder
from framelore.daemon.streams.stream import LiveStream
from framelore.ingest.speech import transcriber
from framelore.ingest.types.media import Connected, Frame, Shed, Sound
from framelore.memory.store.folder import lock_folder
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import gaps
from framelore.models.skills import SAMPLE_RATE, Box, Detection, Parse, SpeechSegment, Word
from tests.ingest.buffer.test_recorder import Camera
from tests.ingest.films import START
from tests.ingest.speech.test_transcriber import ToneVoice
from tests.ingest.stage import BLUE, GREEN, HEIGHT, RED, WIDTH, Stage
from tests.needs import PATIENCE

FPS = 5
LABEL_OF = {RED: "person", BLUE: "person", GREEN: "car"}
WORD_SECONDS = 0.4


def film(path, seconds, actors=(), words=None):
    """`words` gives the time of each. A word is a tone, and its pitch says which."""
    stage = Stage(*actors)
    with av.open(path, "w") as container:
        options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(2 * FPS), "sc_threshold": "0", "crf": "12"}
        video = container.add_stream("libx264", FPS, options, width=WIDTH, height=HEIGHT)
        # With its defaults, FFmpeg's coder loops for ever on pure tones.
        coding = {"options": {"aac_coder": "fast"}, "layout": "mono", "bit_rate": 32_000}
        audio = container.add_stream("aac", SAMPLE_RATE, **coding) if words else None
        samples, ticks = np.zeros(seconds * SAMPLE_RATE, np.float32), np.arange(round(WORD_SECONDS * SAMPLE_RATE))
        for number, time in enumerate(words or ()):
            tone = 0.4 * np.sin(2 * np.pi * (400 + 100 * number) * ticks / SAMPLE_RATE)
            samples[round(time * SAMPLE_RATE) + ticks] = tone
        for number, part in enumerate(np.split(samples, seconds * FPS)):
            container.mux(video.encode(av.VideoFrame.from_ndarray(stage.frame(number / FPS).image, "rgb24")))
            if audio:
                sound = av.AudioFrame.from_ndarray(part[None], "fltp", "mono")
                sound.sample_rate, sound.pts = SAMPLE_RATE, number * len(part)
                container.mux(audio.encode(sound))
        container.mux([*video.encode(), *(audio.encode() if audio else ())])
    return path


def transcribe(samples, *_):
    """A word that is cut comes out as "?"."""
    step, words, tick = SAMPLE_RATE // 50, [], 0
    for is_loud, run in groupby(np.abs(samples[: len(samples) // step * step]).reshape(-1, step).max(1) > 0.2):
        start, tick = tick, tick + len(list(run))
        if is_loud and tick - start > 2:
            tone = samples[start * step : tick * step]
            pitch = np.abs(np.fft.rfft(tone)).argmax() * SAMPLE_RATE / len(tone)
            is_whole = len(tone) / SAMPLE_RATE > WORD_SECONDS - 0.06
            words.append(Word(f" w{round(pitch / 100) - 4}" if is_whole else " ?", start / 50, tick / 50))
    return [SpeechSegment(tuple(words), "en")] if words else []


def detect(image, look):
    """By the pixels, since two passes see different times at once."""
    found, (height, width), region = [], image.shape[:2], look.region
    for colour, label in LABEL_OF.items():
        mask = cv2.inRange(image, np.subtract(colour, 25), np.add(colour, 25))
        for left, top, across, down, area in cv2.connectedComponentsWithStats(mask)[2][1:]:
            xs = np.interp([left, left + across], [0, width], [region.left, region.right]).tolist()
            ys = np.interp([top, top + down], [0, height], [region.top, region.bottom]).tolist()
            found += [Detection(label, 0.99, Box(xs[0], ys[0], xs[1], ys[1]))] * int(area > 150)
    return found


def appearance(images):
    means = np.float32([image.mean((0, 1)) for image in images]) ** 3
    return means / np.linalg.norm(means, axis=1, keepdims=True)


class Yard:
    """It is also the stream's source, and its workers."""

    began = inf

    def __init__(self, folder, path, **settings):
        self.now = START
        self.settings = {"data": folder, "streams": {"door": {"url": "rtsp://127.0.0.1:9/none", **settings}}}
        with lock_folder(folder):
            (camera := Camera(folder)).send(path)
        self.media = sorted((one for one in camera.items if isinstance(one, Frame | Sound)), key=lambda one: one.time)
        self.zero = self.media[0].time
        # A still scene gives few frames. With one each second, a gap has the edges that a test asks for.
        frames = [one for one in self.media if isinstance(one, Frame)]
        for before, after in pairwise(frames):
            seconds = range(ceil(before.time - self.zero + 0.1), ceil(after.time - self.zero - 0.1))
            self.media += [Frame(self.zero + second, before.image) for second in seconds]
        self.media.sort(key=lambda one: one.time)
        self.scripted = Stage(
            transcribe=transcribe,
            embed_appearance=appearance,
            describe=lambda *_: "Someone crosses the yard.",
            parse=lambda texts: [Parse(text, (), ()) for text in texts],
        ).models.workers

    async def run(self, call):
        if call.method != "detect":
            return await self.scripted.run(call)
        self.scripted.calls.append(call)
        return detect(*call.arguments)

    @asynccontextmanager
    async def running(self, held=False):
        """While `held`, it is as if another stream had its turn at backfill."""
        self._items = asyncio.Queue()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(runner, "ADVANCE_EVERY_SECONDS", 0.05)
            patch.setattr(backfill, "POLL_SECONDS", 0.01)
            patch.setattr(transcriber, "Silero", ToneVoice)
            patch.setattr(EventPublisher, "episodes", self._noting(EventPublisher.episodes))
            async with open_service(load_settings(**self.settings), self, lambda: self.now) as service:
                self.service, self.store = service, service.resources.store
                self.load = LoadShedder(service.metrics, service.clock)
                if not self.is_recorded_earlier:
                    service.resources.footage.segment_index("door").inherited_end = 0
                if held:
                    await self.load.backfilling.acquire()
                about = service.resources, service.events, service.metrics, self.load, service.clock, None, self
                service.registry.start(lambda name: LiveStream(name, *about))
                reviewing = asyncio.create_task(self._review())
                try:
                    with service.events.listen() as self._events:
                        yield self
                finally:
                    await service.registry.stop()
                    reviewing.cancel()

    is_recorded_earlier = _telling = False

    def _noting(self, tell):
        """Memory counts as built a moment before its episodes have been told."""

        async def noted(publisher):
            self._telling = True
            try:
                await tell(publisher)
            finally:
                self._telling = False

        return noted

    @property
    def stream(self):
        return self.service.live["door"]

    async def play(self, _on_lost):
        yield Connected(self.now, frozenset("sight" if isinstance(one, Frame) else "hearing" for one in self.media))
        while True:
            yield await self._items.get()

    async def aclose(self):
        pass

    async def feed(self, since, until, shed=()):
        for item in self.media:
            if since <= (at := round(item.time - self.zero, 2)) < until:
                self.now, sense = max(self.now, item.time), "sight" if isinstance(item, Frame) else "hearing"
                is_shed = any(start < at < end for start, end in shed)
                self._items.put_nowait(Shed(item.time, getattr(item, "end", item.time), sense, 1) if is_shed else item)
                async with asyncio.timeout(PATIENCE):
                    while not self._items.empty() or self._is_busy():
                        await asyncio.sleep(0.002)

    def _is_busy(self):
        self.now += 1e-6
        return any(self.stream.lags().get(sense) for sense in ("sight", "hearing"))

    async def backfilled(self):
        """Returns the events that were told meanwhile."""
        await self.until(lambda: self.stream.lags()["memory"] < 1 and not self._telling)
        self.told()
        if self.load.backfilling.locked():
            self.load.backfilling.release()
        await self.until(lambda: not self.stream.backfill.seconds_left())
        return self.told()

    async def until(self, check):
        async with asyncio.timeout(PATIENCE):
            while not check():
                self.now += not self._is_busy()
                await asyncio.sleep(0.01)

    def told(self):
        return [self._events.get_nowait() for _ in range(self._events.qsize())]

    async def read(self, kind, at=inf):
        return await self.store.read(kind, Window(at=self.zero + at))

    async def gaps(self):
        return [(gap.gap, *self.span(gap)) for gap in await gaps(self.store, Window())]

    def span(self, record):
        return round(record.start - self.zero), round(record.end - self.zero)

    async def _review(self):
        with suppress(asyncio.CancelledError):
            while True:
                self.load.review()
                await asyncio.sleep(0.02)
