"""A memory that a test fills by hand, with a scripted embedder and vision model, and the real parser.

A shade stands for a few words, and a picture is one shade, or strips of several: "lawn|lawn|kite". The embedder sees
the words that fill most of it. The vision model sees all, and says yes to a question about them.
"""

import re
from collections import Counter
from contextlib import asynccontextmanager
from functools import cache

import numpy as np

from framelore.config.settings import Settings
from framelore.daemon.core.links import link_to
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.images import from_jpeg, to_jpeg
from framelore.ingest.types.observations import (
    Coverage,
    Crop,
    KeyFrame,
    PathPoint,
    Picture,
    ScreenText,
    Sighting,
    Utterance,
    record_id,
)
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption
from framelore.models.skills import Box, Reply, Span, TextLine, Word
from framelore.query.answerer import Answerer
from framelore.query.types.context import Resources
from framelore.query.types.messages import Question
from tests.ingest.films import START
from tests.scripted import ScriptedServed, scripted_models, word_vectors

STREAM = "door"
SHADES = 25
"""Grey levels between two pictures, which survives JPEG and H.264."""
STRIP_PIXELS = 16
WORD_SECONDS = 0.4
FRAMING = {"a", "an", "the", "photo", "of", "is", "there", "in", "this", "image"}


def wide_word_vectors(texts):
    """Wide enough that two words seldom share a direction."""
    return word_vectors(texts, 4096)


def content(text):
    return [word for word in re.findall(r"\w+", text.lower()) if word not in FRAMING]


@cache
def _direction(word):
    vector = np.random.default_rng(list(word.encode())).normal(size=1024).astype(np.float32)
    return vector / np.linalg.norm(vector)


def sight_vectors(texts):
    vectors = np.array([sum(map(_direction, content(text) or ["blank"])) for text in texts])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def reader(answer, margin=3.0):
    """A reader that finds these words in any passage that has them."""

    def read(question, passages):
        places = [passage.find(answer) for passage in passages]
        return [Span(answer, at, at + len(answer), margin) if at >= 0 else Span("", 0, 0, -20) for at in places]

    return read


class Studio:
    def __init__(self, store, folder, real_workers):
        self.store, self.real_workers = store, real_workers
        self.settings = Settings()
        self.footage = Footage(folder / "clips", self.settings.stream)
        self.sights = []
        self.script = {
            "embed_sentences": wide_word_vectors,
            "embed_phrases": sight_vectors,
            "embed_images": lambda images: sight_vectors([self.words_in(image) for image in images]),
            "logit_scale": lambda: 14.0,
            "chance_of_yes": lambda image, asked: (
                0.97 if {*content(asked)} <= {*content(" ".join(self.sights_in(image)))} else 0.3
            ),
            "rerank": lambda question, passages: (
                wide_word_vectors(passages) @ wide_word_vectors([question])[0]
            ).tolist(),
            "reason": lambda prompt, max_tokens: Reply("unanswerable", 0.5),
            "labels": lambda: ["person", "car", "dog"],
            "read": reader("nothing that is ever said"),
        }
        self.served = ScriptedServed()

    def shade(self, words):
        if words not in self.sights:
            self.sights.append(words)
        return SHADES * (1 + self.sights.index(words))

    def paint(self, words, monochrome=False):
        shades = np.repeat([self.shade(strip) for strip in words.split("|")], STRIP_PIXELS)
        image = np.tile(shades[:, None], (len(shades), 1, 3))
        if not monochrome:
            # One tint all over would pass for infrared.
            image[: len(image) // 4] += (24, 0, -24)
        return to_jpeg(image.astype(np.uint8))

    def sights_in(self, image):
        """The widest first."""
        columns = Counter(round(level / SHADES) for level in image.mean(axis=(0, 2)))
        return [self.sights[shade - 1] for shade, _ in columns.most_common()]

    def words_in(self, image):
        return self.sights_in(image)[0]

    def vector_of(self, jpeg):
        return sight_vectors([self.words_in(from_jpeg(jpeg))])[0]

    async def put(self, kind, start, end, /, **fields):
        id = record_id(kind, STREAM, START + start, fields.get("sense", 0))
        record = kind(id=id, stream=STREAM, start=START + start, end=START + end, **fields)
        await self.store.put([record])
        return record

    async def show(self, *shots, monochrome=False):
        """Each shot is its words and its seconds, and becomes a key frame."""
        records, time = [], START
        for words, seconds in shots:
            jpeg = self.paint(words, monochrome)
            where = {"stream": STREAM, "start": time, "end": time + seconds}
            picture = Picture(id=record_id(Picture, STREAM, time), jpeg=jpeg, **where)
            fields = {"reason": "cut", "picture": picture.id, "vector": self.vector_of(jpeg)}
            records += [picture, KeyFrame(id=record_id(KeyFrame, STREAM, time), **where, **fields)]
            time += seconds
        await self.store.put(records)
        await self.put(Coverage, 0, time - START, sense="sight")

    async def say(self, *sentences, pause=1.0, language="en"):
        time = 0.0
        for text in sentences:
            starts = START + time + WORD_SECONDS * np.arange(len(text.split()))
            words = [
                Word(f" {w}", float(at), float(at) + WORD_SECONDS) for w, at in zip(text.split(), starts, strict=True)
            ]
            (vector,) = await self.models.embed_sentences([text])
            end = words[-1].end - START
            await self.put(Utterance, time, end, text=text, words=tuple(words), language=language, vector=vector)
            time = end + pause
        await self.put(Coverage, 0, time, sense="hearing")

    async def caption(self, start, text):
        fields = {"reason": "scene", "known_at": START + start, "vector": wide_word_vectors([text])[0]}
        return await self.put(Caption, start, start + 1, text=text, **fields)

    async def write(self, start, text, height=0.1):
        lines = (TextLine(text, 1, Box(0, 0, 1, height)),)
        await self.put(ScreenText, start, start + 2, text=text, lines=lines, vector=wide_word_vectors([text])[0])

    async def visit(self, start, label, looks=None, **fields):
        """`looks` are the words of its crop."""
        path = (PathPoint(START + start, Box(0, 0, 0.2, 1)), PathPoint(START + start + 5, Box(0.8, 0, 1, 1)))
        sighting = await self.put(Sighting, start, start + 5, label=label, score=1, path=path, **fields)
        if looks:
            picture = await self.put(Picture, start + 1, start + 1, jpeg=self.paint(looks))
            own = {"sighting": sighting.id, "picture": picture.id, "vector": self.vector_of(picture.jpeg)}
            await self.put(Crop, start + 1, start + 1, box=Box(0, 0, 1, 1), **own)
        return sighting

    @property
    def models(self):
        return scripted_models(self.real_workers, **self.script)

    async def ask(self, question, *, every_route=True, **fields):
        """With `every_route`, no answer depends on how its route was last measured."""
        resources = Resources(self.settings, self.store, self.footage, self.models, self.served, link_to)
        return await Answerer(resources, every_route=every_route).answer(Question(question=question, **fields))


@asynccontextmanager
async def open_studio(folder, real_workers):
    async with Store(folder / "data", Settings()) as store:
        yield Studio(store, folder, real_workers)


def offsets(result):
    return [round(citation.start - START, 1) for citation in result.citations]
