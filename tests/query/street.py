"""A scripted memory in a real store, and an answerer over it."""

from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from framelore.config.settings import Settings
from framelore.daemon.core.links import link_to
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import Activity, Coverage, KeyFrame, PathPoint, Sighting, Utterance, record_id
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.views.appearances import assign
from framelore.models.skills import Box, Word
from framelore.query.answerer import Answerer
from framelore.query.types.context import Resources
from framelore.query.types.messages import Question
from tests.scripted import ScriptedServed, scripted_models

START = datetime(2026, 3, 2, 8, tzinfo=UTC).timestamp()
"""A Monday morning. The times below are seconds from it."""
LEFT, MIDDLE, RIGHT = Box(0, 0.4, 0.2, 0.9), Box(0.4, 0.4, 0.6, 0.9), Box(0.8, 0.4, 1, 0.9)
LABELS = ["person", "car", "truck", "bus", "bicycle", "cat", "dog", "suitcase", "chair"]


def watched(start, end, stream="cam", senses=("sight",), **fields):
    stretches = [
        Coverage(id=record_id(Coverage, stream, START + start, f"{sense}-{fields.get('gap')}"), stream=stream,
                 start=START + start, end=START + end, sense=sense, **fields)
        for sense in senses
    ]  # fmt: skip
    if "sight" not in senses or fields.get("gap"):
        return stretches
    when = {"stream": stream, "start": START + start, "end": START + start}
    return [*stretches, KeyFrame(id=record_id(KeyFrame, stream, START + start), reason="first", picture="view", **when)]


def seen(label, start, end, colour, who=None, taught=None, stream="cam", path=(LEFT, MIDDLE, RIGHT), **fields):
    times = np.linspace(START + start, START + end, len(path), endpoint=False)
    sighting = Sighting(
        id=record_id(Sighting, stream, START + start, label), stream=stream, start=START + start, end=START + end,
        label=label, score=0.9, path=tuple(PathPoint(float(time), box) for time, box in zip(times, path, strict=True)),
        attributes={"colour": colour, "top": colour}, **fields,
    )  # fmt: skip
    if who is None:
        return [sighting]
    entity = Entity(
        id=f"entity.{stream}.0.{who}", stream=stream, start=START, end=START, known_at=START, name=who,
        taught_name=taught,
        type="person", label=label, tracked=True,
    )  # fmt: skip
    return [sighting, entity, assign(sighting, entity.id, sighting.start)]


def activity(start, end, name=None, kind="moved", path=(LEFT, MIDDLE), **fields):
    times = np.linspace(START + start, START + end, len(path), endpoint=False)
    who = f"{'an' if name == 'animal' else 'a'} {name}" if name else "something"
    record = Activity(
        id=record_id(Activity, "cam", START + start), stream="cam", start=START + start, end=START + end, kind=kind,
        name=name, text=f"{who} {'was ' * (kind != 'moved')}{kind}", picture=f"picture.cam.{start}.activity",
        path=tuple(PathPoint(float(time), box) for time, box in zip(times, path, strict=True)), **fields,
    )  # fmt: skip
    return [record]


def scenery(label, start, end, box=MIDDLE, **fields):
    return seen(label, start, end, "grey", path=(box,), stationary=True, scenery=True, present=True, **fields)


def stirred(label, start, moves, end, **fields):
    """Scenery on the left that stirs, and goes to the right."""
    (still,) = seen(label, start, end, "grey", path=(LEFT,), stirred_at=START + moves, **fields)
    way = PathPoint(START + moves + 0.5, Box(0.1, 0.4, 0.3, 0.9)), PathPoint(START + moves + 1, RIGHT)
    return [replace(still, path=still.path + way)]


def said(start, text, stream="cam"):
    """One word a second."""
    words = tuple(Word(f" {word}", START + start + n, START + start + n + 0.8) for n, word in enumerate(text.split()))
    when = {"stream": stream, "start": words[0].start, "end": words[-1].end}
    return [Utterance(id=record_id(Utterance, stream, words[0].start), text=text, words=words, language="en", **when)]


@asynccontextmanager
async def asking(folder, workers, *records, now=0, served=None, every_route=False, **settings):
    """Yields `ask(question, **fields)`, which has the store as an attribute."""
    settings = Settings(timezone="UTC", **settings)
    models = scripted_models(workers, labels=lambda: LABELS)
    async with Store(folder / "data", settings) as store:
        await store.put([record for some in records for record in some])
        resources = Resources(
            settings, store, Footage(folder / "clips", settings.stream), models, served or ScriptedServed(), link_to
        )
        answerer = Answerer(resources, lambda: START + now, every_route=every_route)

        async def ask(question, deadline=None, **fields):
            return await answerer.answer(Question(question=question, **fields), deadline=deadline)

        ask.store = store
        yield ask
