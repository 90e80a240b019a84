"""Diarisation error (DER) on labelled recordings, whether one voice stays one speaker, and what hearing costs.

python -m bench.speakers FOOTAGE [--cache FOLDER]

Overlap is left out. The target is held with the usual collar, and the error without one is printed beside it.
"""

import argparse
import asyncio
import hashlib
import pickle
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from scipy.optimize import linear_sum_assignment

from framelore.config.settings import Settings
from framelore.ingest.speech.transcriber import StreamTranscriber
from framelore.ingest.types.media import Sound
from framelore.ingest.types.observations import Turn, Utterance
from framelore.memory.builder import MemoryBuilder
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.models.client import Models
from framelore.models.skills import SAMPLE_RATE
from framelore.models.workers.pool import LocalWorkers
from tests.scripted import ScriptedServed
from tests.sound import read_sound

CHUNK = SAMPLE_RATE // 4
COLLAR_SECONDS, STEP_SECONDS = 0.25, 0.01
MAX_ERROR, MAX_CORES = 25, 0.5
LECTURE = "audio/lewin_physics_lecture.webm"


class CachedWorkers:
    def __init__(self, workers, folder):
        self._workers, self._folder = workers, folder
        folder.mkdir(parents=True, exist_ok=True)

    async def run(self, call):
        file = self._folder / hashlib.sha256(pickle.dumps((call.method, call.arguments))).hexdigest()
        if not file.exists():
            file.write_bytes(pickle.dumps(await self._workers.run(call)))
        return pickle.loads(file.read_bytes())


async def hear(samples, models):
    """As a stream: its turns and utterances, once all of memory is built."""
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings()
        async with Store(Path(folder), settings) as store:
            transcriber = StreamTranscriber("bench", settings.defaults, models)
            memory = MemoryBuilder("bench", settings, store, models, ScriptedServed(), None)
            for offset in range(0, len(samples), CHUNK):
                if records := await transcriber.hear(Sound(offset / SAMPLE_RATE, samples[offset : offset + CHUNK])):
                    await memory.observe(records)
                    await memory.advance(transcriber.settled)
            await memory.observe(await transcriber.finish())
            await memory.finish(len(samples) / SAMPLE_RATE)
            return await store.read(Turn, Window()), await store.read(Utterance, Window())


def error(truth, found, collar):
    """Missed speech, false speech and the wrong speaker, in percent of the speech. Both are (start, end, name)."""
    times = np.arange(0, max(end for _, end, _ in [*truth, *found]), STEP_SECONDS)

    def speaking(turns):
        rows = {name: np.zeros(len(times), int) for *_, name in turns}
        for start, end, name in turns:
            rows[name][(start <= times) & (times < end)] = 1
        return np.array(list(rows.values())).reshape(len(rows), len(times))

    real, told = speaking(truth), speaking(found)
    edges = np.array([edge for start, end, _ in truth for edge in (start, end)])
    scored = (real.sum(axis=0) < 2) & (np.abs(times[:, None] - edges).min(axis=1) >= collar)
    real, told = real[:, scored], told[:, scored]
    shared = real @ told.T
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return 100 * (np.maximum(real.sum(axis=0), told.sum(axis=0)).sum() - right) / real.sum()


async def labelled(file, models):
    rows = [line.split() for line in file.with_suffix(".rttm").read_text(encoding="utf-8").splitlines()]
    truth = [(float(row[3]), float(row[3]) + float(row[4]), row[7]) for row in rows]
    turns, _ = await hear(read_sound(file), models)
    found = [(turn.start, turn.end, turn.speaker) for turn in turns if turn.speaker]
    speakers = f"{len({name for *_, name in found})} speakers of {len({name for *_, name in truth})}"
    wrong = error(truth, found, COLLAR_SECONDS)
    print(f"{file.name}: {speakers}, DER {wrong:.1f}%, and {error(truth, found, 0):.1f}% with no collar")
    return wrong <= MAX_ERROR


def cpu_seconds():
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in (own, *own.children(recursive=True)))


async def main(footage, cache):
    with LocalWorkers(Settings().models) as workers:
        models = Models(CachedWorkers(workers, cache) if cache else workers)
        files = [footage / "audio/ami_dev00.wav", *sorted(footage.glob("speakers/*.ogg"))]
        passed = [await labelled(file, models) for file in files]
        samples, before = read_sound(footage / LECTURE), cpu_seconds()
        turns, utterances = await hear(samples, models)
        cores = (cpu_seconds() - before) * SAMPLE_RATE / len(samples)
    words = Counter(one.speaker or "nobody" for one in utterances for _ in one.words)
    print(f"lecture: words by speaker {dict(words)}" + ("" if cache else f", at {cores:.2f} of a core"))
    return all(passed) and len({turn.speaker for turn in turns} - {""}) == 1 and cores <= MAX_CORES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--cache", type=Path, help="keep the models' results there, and so leave out the cost")
    raise SystemExit(0 if asyncio.run(main(**vars(parser.parse_args()))) else "A target was missed.")
