"""A stage with weather and things that the detector does not know, and an embedder that goes by colour."""

import numpy as np

from framelore.ingest.types.geometry import region
from framelore.ingest.types.observations import Activity, Coverage, Picture
from framelore.models.skills import Box
from tests.ingest.background.outdoors import noise, painted
from tests.ingest.stage import BLUE, HEIGHT, RED, WIDTH, Actor, Stage, backdrop

CARDBOARD, GINGER, SLATE, SCREEN = (190, 130, 40), (235, 90, 0), (20, 70, 70), (90, 20, 120)
LOOKS = {"person": RED, "car": BLUE, "parcel": CARDBOARD, "fox": GINGER, "door": SLATE, "tv": SCREEN}
STEP = Box(0.46, 0.62, 0.54, 0.74)
GROUND = np.clip(0.7 * backdrop() + 7 * noise(0, HEIGHT, WIDTH, 3)[..., None], 0, 255).astype(np.uint8)


def image_vectors(images):
    """A picture is like each noun whose colour it shows, in proportion. One that shows none is like nothing."""
    shares = [[np.mean(np.abs(image - np.array(c)).max(axis=2) < 20) for c in LOOKS.values()] for image in images]
    return np.float32(shares) / (np.linalg.norm(shares, axis=1, keepdims=True).astype(np.float32) + 1e-2)


def phrase_vectors(phrases):
    return np.float32([[phrase == f"a photo of a {noun}." for noun in LOOKS] for phrase in phrases])


def patch(box, colour, since=0, until=np.inf):
    def paint(time, image):
        if since <= time < until:
            image[region(image, box)] = colour
        return image

    return paint


def caller(at):
    """Stands at the step from a second before `at` until a second after."""
    return Actor("person", [(at - 3, 0), (at - 1, 0.5), (at + 1, 0.5), (at + 3, 1)])


def parcel_to_all(images):
    """Activity's crops are square, but for the rounding of their edges."""
    return image_vectors([one * 0 + CARDBOARD if abs(one.shape[0] - one.shape[1]) <= 1 else one for one in images])


class Yard(Stage):
    """It fails if activity is first told with a start that sight has called settled, or without its picture."""

    def __init__(self, *actors, effects=(), **options):
        defaults = {
            "setting": lambda time: painted(GROUND, time, effects),
            "settings": {"stages": {"sightings"}},
            "labels": lambda: ["person", "car", "tv"],
            "embed_images": image_vectors,
            "embed_phrases": phrase_vectors,
        }
        super().__init__(*actors, **{**defaults, **options})
        self.settled = -np.inf

    def keep(self, records):
        new = [one for one in records if isinstance(one, Activity) and one.id not in self.records]
        assert all(one.start >= self.settled for one in new)
        super().keep(records)
        assert {one.picture for one in self.all(Activity)} <= {one.id for one in self.all(Picture)}
        self.settled = self.sight.settled if self.sight.flowing else self.time

    @property
    def texts(self):
        return [one.text for one in self.all(Activity)]

    @property
    def cameras(self):
        self.keep(self.sight.coverage.report())
        spans: list[Coverage] = sorted(self.coverage.values(), key=lambda one: one.start)
        return [(one.camera, round(one.start)) for one in spans]
