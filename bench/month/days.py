"""Scripted days of a house with six cameras and two microphones, as perception and the layers would store them."""

import numpy as np

from bench.support.talks import read_talks
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import (
    Coverage,
    Crop,
    KeyFrame,
    PathPoint,
    Picture,
    Sighting,
    Utterance,
    record_id,
)
from framelore.memory.identity.naming import entity_for, with_pictures
from framelore.memory.types.records import Caption, Digest, Edge, Episode, Scene
from framelore.memory.views.appearances import assign
from framelore.models.skills import Box, Word

DAY = 86_400
END = 1_775_001_600
"""The midnight, UTC, at which the last day ends."""
CAMERAS = ("door", "drive", "garden", "street", "hall", "garage")
MICROPHONES = ("kitchen", "radio")
SIGHTINGS = 150
"""A day, on each camera. Each has a path of 8 points, 2 crops, 2 key frames, a scene, a caption and a relation."""
UTTERANCES = 2000
"""A day, on each microphone: about three hours of talk."""
LABELS = ("person",) * 5 + ("car",) * 3 + ("cat", "bicycle")
COLOURS = ("red", "blue", "white", "black", "grey")
RARE = "The plumber Okonkwo will mend the boiler"
"""Said once a day in the kitchen."""
JPEG = to_jpeg(np.zeros((32, 32, 3), np.uint8))
SENTENCES = [sentence for talk in read_talks() for sentence in talk.sentences]
SENTENCE_WIDTH, PICTURE_WIDTH, APPEARANCE_WIDTH = 384, 768, 384


class Day:
    """The same for the same number, which counts back from the last."""

    def __init__(self, number):
        self.start = END - (number + 1) * DAY
        self._number = number
        self._chance = np.random.default_rng(number)

    def records(self):
        for stream in CAMERAS:
            yield from self._hours(stream, "sight")
            yield from self._visits(stream)
        for stream in MICROPHONES:
            yield from self._hours(stream, "hearing")
            yield from self._talk(stream)

    def _vector(self, width=SENTENCE_WIDTH):
        values = self._chance.standard_normal(width, np.float32)
        return values / np.linalg.norm(values)

    def _times(self, count):
        step = DAY / count
        return (self.start + step * (np.arange(count) + self._chance.uniform(0.05, 0.5, count))).round(1).tolist()

    def _hours(self, stream, sense):
        for start in range(self.start, self.start + DAY, 3600):
            yield Coverage(**_at(Coverage, stream, start, 3600, sense), sense=sense, live=True)
            told = {"known_at": start + 3600, "text": "People came and went."}
            yield Digest(**_at(Digest, stream, start, 3600), **told, vector=self._vector(), period="hour")
            for part in (start, start + 1800):
                yield Episode(**_at(Episode, stream, part, 1800), **told, vector=self._vector(), title="Visits")

    def _visits(self, stream):
        last = {}
        for number, start in enumerate(self._times(SIGHTINGS)):
            label, colour = LABELS[self._chance.integers(len(LABELS))], COLOURS[self._chance.integers(len(COLOURS))]
            path = tuple(PathPoint(start + 2 * n, Box(n / 10, 0.3, n / 10 + 0.2, 0.9)) for n in range(8))
            sighting = Sighting(
                **_at(Sighting, stream, start, 15), text=f"{colour} {label}", label=label, score=0.9, path=path,
                attributes={"colour": colour}, vector=self._vector(APPEARANCE_WIDTH),
            )  # fmt: skip
            crops, frames = [], []
            for time, reason in ((start, "arrival"), (start + 15, "departure")):
                whole, part = (Picture(**_at(Picture, stream, time, 0, which), jpeg=JPEG) for which in (0, 1))
                seen = {"vector": self._vector(PICTURE_WIDTH), "picture": whole.id}
                frames.append(KeyFrame(**_at(KeyFrame, stream, time), **seen, reason=reason))
                seen = {"vector": self._vector(PICTURE_WIDTH), "appearance": sighting.vector, "picture": part.id}
                crops.append(Crop(**_at(Crop, stream, time), **seen, sighting=sighting.id, box=path[0].box))
                yield from (whole, part)
            # Every other one is somebody who came earlier that day.
            if number % 2 == 0 or label not in last:
                name = f"{label}_{_letters((self._number * len(CAMERAS) + CAMERAS.index(stream)) * SIGHTINGS + number)}"
                last[label] = with_pictures(
                    entity_for(sighting, sighting.id.replace("sighting", "entity"), name), crops
                )
                yield last[label]
            who, derived = last[label], {"known_at": start + 15}
            yield from (sighting, *crops, *frames, assign(sighting, who.id, start))
            yield Scene(**_at(Scene, stream, start, 15), **derived, vector=frames[0].vector, key_frames=(frames[0].id,))
            yield Caption(
                **_at(Caption, stream, start, 15), **derived, text=f"A {colour} {label} goes past the {stream}.",
                vector=self._vector(), reason="scene", picture=frames[0].picture,
            )  # fmt: skip
            yield Edge(
                **_at(Edge, stream, start, 15), **derived, text=f"{who.name} goes right", sources=(sighting.id,),
                family="action", subject=who.id, relation="go right", object=None, origin="track",
            )  # fmt: skip

    def _talk(self, stream):
        for number, start in enumerate(self._times(UTTERANCES)):
            text = (
                RARE
                if (stream, number) == ("kitchen", UTTERANCES // 2)
                else SENTENCES[self._chance.integers(len(SENTENCES))]
            )
            words = tuple(Word(f" {word}", start + n / 3, start + (n + 1) / 3) for n, word in enumerate(text.split()))
            spoken = {"text": text, "words": words, "language": "en", "vector": self._vector()}
            yield Utterance(**_at(Utterance, stream, start, len(words) / 3), **spoken)


def _at(kind, stream, start, seconds=0, which=0):
    return {"id": record_id(kind, stream, start, which), "stream": stream, "start": start, "end": start + seconds}


def _letters(number):
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("a") + number % 26)
