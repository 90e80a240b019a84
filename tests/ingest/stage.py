"""A painted scene, and scripted models that see what is in it."""

from dataclasses import dataclass

import cv2
import numpy as np

from framelore.config.streams import StreamSettings
from framelore.ingest.perception import RECORDING_CLOCK
from framelore.ingest.sight import Sight
from framelore.ingest.types.geometry import area, region
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Coverage, Retraction
from framelore.models.skills import Box, Detection
from tests.scripted import scripted_models

RED, BLUE, GREEN, BLACK, WHITE = (200, 25, 30), (30, 60, 190), (30, 150, 50), (15, 15, 15), (245, 245, 245)
LABELS = ["person", "car", "cell phone", "chair", "dog"]
HEIGHT, WIDTH = 144, 256


@dataclass
class Actor:
    """Goes in straight lines through `route`, a list of (time, x) or (time, x, y) for its centre."""

    label: str
    route: list
    colour: tuple = RED
    legs: tuple | None = None
    size: tuple = (0.12, 0.5)
    score: float = 0.99

    def box(self, time):
        times, xs, ys = zip(*((*stop, 0.5)[:3] for stop in self.route), strict=True)
        if not times[0] <= time <= times[-1]:
            return None
        x, y = np.interp(time, times, xs), np.interp(time, times, ys)
        across, down = self.size[0] / 2, self.size[1] / 2
        box = Box(*np.clip([x - across, y - down, x + across, y + down], 0, 1).tolist())
        return box if area(box) > across * down / 2 else None


def backdrop(seed=0):
    random = np.random.default_rng(seed)
    patches = random.integers(70, 230, (9, 16, 1)) + random.integers(-8, 8, (9, 16, 3))
    return cv2.resize(patches.astype(np.uint8), (WIDTH, HEIGHT), interpolation=cv2.INTER_LINEAR)


def axis(label):
    return np.eye(len(LABELS), dtype=np.float32)[LABELS.index(label)]


def phrase_vector(phrase):
    """What the detector does not know is like nothing."""
    named = [label for label in LABELS if phrase == f"a photo of a {label}."]
    return axis(named[0]) if named else np.zeros(len(LABELS), np.float32)


class Stage:
    """`setting(time)` paints the ground, `lens(time, image)` alters the picture, `sees(time, found)` the detections."""

    def __init__(self, *actors, setting=None, lens=None, sees=None, looks_like=None, settings=None, **functions):
        self.actors, self.time, self.records, self.told = actors, 0.0, {}, []
        ground = backdrop()
        self.setting = setting or (lambda time: ground)
        self.lens = lens or (lambda time, image: image)
        self.sees = sees or (lambda time, found: found)
        look = axis(looks_like) if looks_like else np.full(len(LABELS), len(LABELS) ** -0.5, np.float32)
        defaults = {
            "detect": self._detect,
            "labels": lambda: LABELS,
            "logit_scale": lambda: 10.0,
            "embed_phrases": lambda phrases: np.stack([phrase_vector(phrase) for phrase in phrases]),
            "embed_images": lambda images: np.stack([look] * len(images)),
            "embed_appearance": lambda images: np.full((len(images), 4), 0.5, np.float32),
            "read_screen": lambda image: [],
        }
        self.models = scripted_models(**{**defaults, **functions})
        self.coverage = {}
        self.sight = Sight("yard", StreamSettings(**settings or {}), self.models, RECORDING_CLOCK)

    def frame(self, time):
        self.time = time
        image = self.setting(time).copy()
        for actor in self.actors:
            if box := actor.box(time):
                image[region(image, box)] = actor.colour
                image[region(image, box._replace(top=(box.top + box.bottom) / 2))] = actor.legs or actor.colour
        return Frame(time, self.lens(time, image))

    async def play(self, since, until, fps=5):
        for tick in range(round(since * fps), round(until * fps)):
            async for records in self.sight.see(self.frame(tick / fps)):
                self.keep(records)
        return self

    async def play_all(self, until, fps=5):
        await self.play(0, until, fps)
        self.keep(await self.sight.flush())
        return self

    async def now(self, kind):
        self.keep(await self.sight.peek())
        return self.all(kind)

    def keep(self, records):
        self.coverage |= {record.id: record for record in records if isinstance(record, Coverage)}
        records = [record for record in records if not isinstance(record, Coverage)]
        self.told += records
        for record in records:
            self.records[record.id] = record
            if isinstance(record, Retraction):
                del self.records[record.id]

    def all(self, kind):
        return sorted((r for r in self.records.values() if isinstance(r, kind)), key=lambda record: record.start)

    def calls(self, method):
        return sum(call.method == method for call in self.models.workers.calls)

    def _detect(self, image):
        return self.sees(self.time, [Detection(a.label, a.score, b) for a in self.actors if (b := a.box(self.time))])
