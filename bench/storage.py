"""What the store's operations cost with an hour of speech in it, and with a day. Run: python -m bench.storage"""

import asyncio
import tempfile
import time
from pathlib import Path

import numpy as np

from framelore.config.settings import Settings
from framelore.ingest.types.observations import Utterance, record_id
from framelore.memory.search.search import search_exact
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.models.skills import Word

START = 1_800_000_000
STEP_SECONDS = 5
REPEATS = 32


class Speaker:
    """Twelve words of 3,000, every few seconds."""

    def __init__(self):
        self.now = START
        self._chance = np.random.default_rng(0)

    def say(self):
        start, self.now = self.now, self.now + STEP_SECONDS
        drawn = self._chance.integers(0, 3000, 12)
        words = tuple(Word(f" w{word}", start + n / 3, start + (n + 1) / 3) for n, word in enumerate(drawn))
        return Utterance(
            id=record_id(Utterance, "radio", start),
            stream="radio",
            start=start,
            end=words[-1].end,
            text="".join(word.text for word in words).strip(),
            vector=self._chance.normal(size=384).astype(np.float32),
            words=words,
            language="en",
        )


async def cpu_milliseconds(operation):
    await operation()
    before = time.process_time()
    for _ in range(REPEATS):
        await operation()
    return (time.process_time() - before) / REPEATS * 1000


async def measure(folder, hours):
    speaker = Speaker()
    async with Store(folder, Settings()) as store:
        for _ in range(hours):
            await store.put(speaker.say() for _ in range(3600 // STEP_SECONDS))
            await store.flush()

        async def write_batch():
            await store.put([speaker.say()])
            await store.flush()

        vector = speaker.say().vector
        operations = {
            "journal a record": lambda: store.put([speaker.say()]),
            "write a batch, with compaction": write_batch,
            "read the last minute": lambda: store.read(Utterance, Window(since=speaker.now - 60)),
            "read the first minute": lambda: store.read(Utterance, Window(until=START + 60)),
            "rank all by words": lambda: store.match_words(Utterance, "w1 w2 w3", Window(), 24),
            "rank all by vector": lambda: store.nearest(Utterance, vector, Window(), 24),
            "every mention of a word": lambda: search_exact(store, "w1", Window()),
        }
        return {name: await cpu_milliseconds(operation) for name, operation in operations.items()}


async def main():
    with tempfile.TemporaryDirectory() as folder:
        hour, day = [await measure(Path(folder) / str(hours), hours) for hours in (1, 24)]
    print("| CPU milliseconds to | 1 hour | 24 hours | ratio |\n|---|---|---|---|")
    for name in hour:
        print(f"| {name} | {hour[name]:.1f} | {day[name]:.1f} | {day[name] / hour[name]:.1f} |")


if __name__ == "__main__":
    asyncio.run(main())
