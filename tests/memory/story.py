"""Observations for the tests of episodes, the graph and digests."""

from dataclasses import replace

from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Activity, PathPoint, Picture, Sighting, Utterance, record_id
from framelore.memory.types.records import Caption, Entity
from framelore.memory.views.appearances import assign
from framelore.models.skills import Box, Word
from tests.memory.stored import plain_image, shade_vector

STREAM = "yard"
T0 = 1_772_352_000.0
"""2026-03-01 08:00 UTC."""
WORD_SECONDS = 0.4
LEFT, RIGHT = Box(0.1, 0.4, 0.2, 0.8), Box(0.8, 0.4, 0.9, 0.8)

BEES = ["bees", "honey", "hive", "queen", "wax", "swarm"]
TRAINS = ["railway", "bridge", "engine", "carriage", "platform", "signal"]
BREAD = ["dough", "oven", "flour", "yeast", "crust", "loaf"]


def said(text, offset, language="en"):
    start = T0 + offset
    words = [
        Word(f" {word}", start + index * WORD_SECONDS, start + (index + 0.9) * WORD_SECONDS)
        for index, word in enumerate(text.split())
    ]
    key = record_id(Utterance, STREAM, start)
    return Utterance(
        id=key, stream=STREAM, start=start, end=words[-1].end, text=text, words=tuple(words), language=language
    )


def talk(topic, offset, seconds):
    """A sentence every two seconds with no pause, made of the topic's words."""
    sentences = (" ".join(topic[(step + k) % len(topic)] for k in range(5)) for step in range(seconds // 2))
    return [said(f"{sentence.capitalize()}.", offset + 2 * step) for step, sentence in enumerate(sentences)]


def caption(text, offset, seconds=0, **fields):
    start = T0 + offset
    fields = {"id": record_id(Caption, STREAM, start), "known_at": start, "reason": "periodic", **fields}
    return Caption(stream=STREAM, start=start, end=start + seconds, text=text, **fields)


def visit(name, start, end, path=None, **fields):
    """A sighting, its entity and its assignment. `path` maps offsets to boxes."""
    label = name.partition("_")[0]
    points = tuple(PathPoint(T0 + offset, box) for offset, box in (path or {start: LEFT}).items())
    times = {"stream": STREAM, "start": T0 + start, "end": T0 + end}
    sighting = Sighting(id=record_id(Sighting, STREAM, T0 + start, name), label=label, score=1, path=points, **times)
    kind = "person" if label == "person" else "object"
    entity = Entity(id=f"entity.{name}", known_at=T0 + start, name=name, type=kind, label=label, tracked=True, **times)
    return [replace(sighting, **fields), entity, assign(sighting, entity.id, sighting.start)]


def happened(kind, start, end, name=None, there=(), box=RIGHT, shade=0, shown=None):
    """An activity and its picture, which is of the offset `shown`. `there` holds what `visit` gives."""
    time, key = T0 + (start if shown is None else shown), record_id(Activity, STREAM, T0 + start, kind)
    jpeg = to_jpeg(plain_image(shade))
    picture = Picture(id=record_id(Picture, STREAM, time, kind), stream=STREAM, start=time, end=time, jpeg=jpeg)
    activity = Activity(
        id=key, stream=STREAM, start=T0 + start, end=T0 + end, kind=kind, name=name, picture=picture.id,
        text=f"{f'a {name}' if name else 'something'} {kind if kind == 'moved' else f'was {kind}'}",
        vector=shade_vector(shade), sightings=tuple(sighting.id for sighting, *_ in there),
        path=tuple(PathPoint(T0 + offset, box) for offset in (range(start, end, 5) if kind == "moved" else [start])),
    )  # fmt: skip
    return [activity, picture]
