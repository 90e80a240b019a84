"""What a minute of stream costs in the 24th hour against the first, in CPU seconds.

    python -m bench.growth [--hours N]

Observations and models are scripted; the MemoryBuilder, its layers and the store are real. Each minute has a visitor,
key frames, captions and 20 s of talk. Ten minutes of each of the two hours are timed. They arrive as they would live,
10 s at a time with a batch written after each. The rest arrives in larger steps, to keep the run short. The target is
1.5, for the layers and for the batches.
"""

import argparse
import asyncio
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import structlog

from bench.support.talks import read_talks
from framelore.config.settings import Settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Coverage, KeyFrame, PathPoint, Picture, Sighting, Utterance, record_id
from framelore.memory.builder import MemoryBuilder
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption, Digest, Edge, Entity, Episode, Scene
from framelore.memory.types.window import Window
from framelore.models.skills import Box, Parse, Token, Word
from tests.scripted import ScriptedServed, scripted_models

MAX_RATIO = 1.5
STREAM = "door"
T0 = 1_772_323_200
"""Midnight, UTC."""
TIMED_FROM_SECOND = 2400
STEP_SECONDS = 10
BLOCK_SECONDS = 600
REGULARS = 30
JPEG = to_jpeg(np.zeros((32, 32, 3), np.uint8))
SENTENCES = [sentence for talk in read_talks() for sentence in talk.sentences]


def vector(*seed):
    values = np.random.default_rng(seed).normal(size=384).astype(np.float32)
    return values / np.linalg.norm(values)


def parse(texts):
    """Reads each text as subject, verb and object, with its last three words."""
    roles = [("NOUN", "NN", "nsubj"), ("VERB", "VBZ", "ROOT"), ("NOUN", "NN", "dobj")]
    return [
        Parse(
            text,
            tuple(
                Token(index, word, word, *role, 1, "", text.rindex(word), 0, False)
                for index, (word, role) in enumerate(zip(text.rstrip(".").split()[-3:], roles, strict=True))
            ),
            (),
        )
        for text in texts
    ]


def observations(minute):
    start = T0 + 60 * minute

    def times(kind, first, last):
        key = record_id(kind, STREAM, start + first)
        return {"id": key, "stream": STREAM, "start": start + first, "end": start + last}

    path = tuple(PathPoint(start + 2 + step, Box(step / 10, 0.3, step / 10 + 0.2, 0.9)) for step in range(7))
    looks = vector(0, minute % REGULARS)
    records = [Sighting(**times(Sighting, 2, 9), label="person", text="person", score=1, path=path, vector=looks)]
    for second, reason in [(2, "arrival"), (9, "departure")]:
        picture = Picture(**times(Picture, second, second), jpeg=JPEG)
        frame = {"reason": reason if minute or second > 2 else "first", "vector": vector(1, minute, second)}
        records += [picture, KeyFrame(**times(KeyFrame, second, second), picture=picture.id, **frame)]
    for turn, second in enumerate((10, 20)):
        text = SENTENCES[(2 * minute + turn) % len(SENTENCES)]
        edges = np.linspace(start + second, start + second + 9, len(text.split()) + 1).tolist()
        words = tuple(Word(f" {word}", *span) for word, *span in zip(text.split(), edges, edges[1:], strict=False))
        records.append(Utterance(**times(Utterance, second, second + 9), text=text, words=words, language="en"))
    return records


async def feed(memory_builder, since, until):
    """Both in seconds from T0, within one hour."""
    minutes = range(since // 60, (until + 59) // 60)
    records = [record for minute in minutes for record in observations(minute) if since <= record.start - T0 < until]
    hour = T0 + since // 3600 * 3600
    for sense in ("sight", "hearing"):
        key = record_id(Coverage, STREAM, hour, sense)
        records.append(Coverage(id=key, stream=STREAM, start=hour, end=T0 + until, sense=sense))
    await memory_builder.observe(records)
    await memory_builder.advance(T0 + until)


async def timed(memory_builder, store, since, until):
    """CPU seconds a minute, of the layers and of the batches. Apart, so that neither can hide the other's growth."""
    await store.flush()
    costs = np.zeros(2)
    for second in range(since, until, STEP_SECONDS):
        began = time.process_time()
        await feed(memory_builder, second, second + STEP_SECONDS)
        fed = time.process_time()
        await store.flush()
        costs += (fed - began, time.process_time() - fed)
    return costs * 60 / (until - since)


async def main(hours):
    settings, costs = Settings(timezone="UTC"), []
    models = scripted_models(parse=parse, describe=lambda *_: "A person carries boxes.")
    with TemporaryDirectory() as folder:
        async with Store(Path(folder), settings) as store:
            footage = Footage(Path(folder) / "clips", settings.stream)
            memory_builder = MemoryBuilder(STREAM, settings, store, models, ScriptedServed(), footage)
            for second in range(0, 3600 * hours, BLOCK_SECONDS):
                if second // 3600 in (0, hours - 1) and second % 3600 == TIMED_FROM_SECOND:
                    costs.append(await timed(memory_builder, store, second, second + BLOCK_SECONDS))
                else:
                    await feed(memory_builder, second, second + BLOCK_SECONDS)
                models.workers.calls.clear()
            kinds = (Sighting, Utterance, Scene, Caption, Entity, Edge, Episode, Digest)
            counts = {kind.__name__: len(await store.read(kind, Window())) for kind in kinds}
    print("stored:", ", ".join(f"{count} {name}" for name, count in counts.items()))
    first, last = (np.append(cost, cost.sum()) for cost in costs)
    for part, early, late in zip(("layers", "batches", "in all"), first, last, strict=True):
        print(f"{part}: {early:.3f} CPU s a minute in hour 1, {late:.3f} in hour {hours}, ratio {late / early:.2f}")
    return all(counts.values()) and max(last / first) <= MAX_RATIO


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=24, choices=range(2, 721), metavar="N")
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    sys.exit(0 if asyncio.run(main(parser.parse_args().hours)) else 1)
