"""Crash recovery: whether a daemon that is killed at any moment loses or doubles anything that it has shown.

    python -m bench.kills [--kills N] [--seed N]

Each daemon is forked from this process, on one folder. It plays two live streams with scripted models, records clips,
and is asked without pause. Batches, compactions and segments come far more often than usual, so that kills hit them.
After two kills in three, another process checks the folder; after the third, the next daemon meets it as it was left.
"""

import argparse
import asyncio
import importlib
import json
import logging
import multiprocessing
import random
import sys
import time
import warnings
from collections import Counter
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import lancedb
import structlog
from websockets.asyncio.client import connect

from bench.support.scripted_daemon import SleepingModels, painted
from framelore.config.settings import load_settings
from framelore.daemon.core.links import find_picture, frame_of
from framelore.daemon.service import open_service
from framelore.ingest.buffer import recorder
from framelore.ingest.types.observations import Crop, KeyFrame, Picture, Sighting
from framelore.memory.store import compaction, writer
from framelore.memory.types.records import Entity, Episode
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances
from framelore.models.skills import Parse, Token
from tests.daemon.running import pictures_in, serving, socket_url
from tests.scripted import ScriptedWorkers

STREAMS = ("yard", "gate")
LONGEST_LIFE = 2.0
"""Seconds that a daemon lives at most, after the moment from which its kill is timed."""
CUES = (("kind", "sighting"), ("status", "answered"), ("", "at once"), ("kind", "sighting"))
"""In turn, the message from which a kill is timed. One that is timed from the fork hits the start."""
TIMEOUT_SECONDS = 120
QUESTION = "How many people came?"
_WORDS = (
    ("How", "how", "SCONJ", "WRB", "advmod", 1), ("many", "many", "ADJ", "JJ", "amod", 2),
    ("people", "people", "NOUN", "NNS", "nsubj", 3), ("came", "come", "VERB", "VBD", "ROOT", 3),
    ("?", "?", "PUNCT", ".", "punct", 3),
)  # fmt: skip
TOKENS = tuple(Token(n, *word, "", QUESTION.index(word[0]), 0, n < 2) for n, word in enumerate(_WORDS))

forked = multiprocessing.get_context("fork")


def scripted_workers():
    sleeping = SleepingModels(0, "", None)
    methods = {name: getattr(sleeping, name) for name in vars(SleepingModels) if not name.startswith("_")}

    def parse(texts):
        return [Parse(t, TOKENS, (range(3),)) if t.startswith(QUESTION[:-1]) else Parse(t, (), ()) for t in texts]

    return ScriptedWorkers(**methods | {"embed_appearance": sleeping.embed_images, "parse": parse})


async def live(root, shown, cue, telling):
    """Until it is killed. What it was shown is written down after it was received, as by any client."""
    writer.BATCH_SECONDS, recorder.SEGMENT_SECONDS = 0.2, 0.5
    compaction.COMPACT_EVERY = compaction.COMPACT_INDEXED_EVERY = 3
    compaction.INDEXED_ROWS, compaction.READER_GRACE = 32, 0.5
    streams = {name: {"url": str(root / "yard.mkv")} for name in STREAMS}
    async with (
        serving(root / "data", scripted_workers(), "/healthz", streams=streams, models={"cache": root}) as http,
        connect(socket_url(http), proxy=None) as socket,
    ):

        async def ask():
            while True:
                since = datetime.fromtimestamp(time.time() - 20).astimezone().isoformat()
                await socket.send(json.dumps({"question": QUESTION, "method": "compute", "since": since}))
                await asyncio.sleep(0.4)

        await socket.send(json.dumps({"type": "subscribe"}))
        asking = asyncio.create_task(ask())
        with shown.open("ab", buffering=0) as notes:
            async for text in socket:
                notes.write(b"\n" + text.encode())
                if json.loads(text).get(cue[0]) == cue[1]:
                    telling.set()
        await asking


def read_messages(shown):
    """The last may have been cut short."""
    for line in shown.read_bytes().splitlines() if shown.exists() else ():
        try:
            yield json.loads(line)
        except ValueError:
            continue


async def check(root, logs):
    """Return the faults in the folder, and how much was looked for in it."""
    faults, counts, played = [], Counter(), {}
    async with open_service(load_settings(data=root / "data"), scripted_workers()) as service:
        store, footage = service.resources.store, service.resources.footage
        appeared = await appearances(store, Window())
        seen = {one.sighting.id: one.sighting for one in appeared}
        for message in (message for log in logs for message in read_messages(log)):
            counts["events"] += message["type"] == "event"
            counts["answers"] += message.get("status") == "answered"
            if message.get("status") == "error":
                faults.append(f"an answer failed: {message['error']}")
            kind = {"sighting": Sighting, "episode": Episode}.get(message.get("kind"))
            if kind and not await store.get(kind, [message["id"]]):
                faults.append(f"lost: {message['id']}")
            for cited in message.get("evidence", ()):
                stream, start = cited["stream"], datetime.fromisoformat(cited["time"]).timestamp()
                end = start + cited["duration"]
                held = (s.stream == stream and s.start - 0.1 <= start and end <= s.end + 0.1 for s in seen.values())
                if cited["kind"] == "sighting" and not any(held):
                    faults.append(f"lost: {cited}")
                if (frame := cited["frame"]) and frame not in played:
                    played[frame] = await find_picture(service.resources, frame_of(frame))
                    counts["frames"] += 1
                if cited["clip"] and cited["kind"] == "sighting" and (key := f"clip {stream} {start}") not in played:
                    played[key] = await footage.clip(stream, start, max(end, start + 0.5))
                    counts["clips"] += 1
        faults += [f"does not play: {name}" for name, data in played.items() if not (data and pictures_in(data))]
        for stream in STREAMS:
            own = [one for one in seen.values() if one.stream == stream]
            faults += [f"doubled: {a.id} and {b.id}" for a, b in pairwise(own) if set(a.path) & set(b.path)]
        names = Counter(entity.name for entity in await store.read(Entity, Window()) if entity.tracked)
        faults += [f"doubled: the name {name}" for name, count in names.items() if count > 1]
        wanted = {one.picture for kind in (KeyFrame, Crop) for one in await store.skim(kind, Window())}
        stored = {row["id"] for row in await store.fields(Picture, Window(), ["id"])}
        faults += [f"lost: {key}" for key in wanted - stored]
    database = lancedb.connect(root / "data" / "tables")
    for table in (root / "data" / "tables").glob("*.lance"):
        ids = Counter(database.open_table(table.stem).search().select(["id"]).limit(None).to_arrow()["id"].to_pylist())
        faults += [f"doubled: {key}" for key, count in ids.items() if count > 1]
    return faults, counts


def _child(work, *arguments, results=None):
    result = asyncio.run(work(*arguments))
    if results:
        results.put(result)


def checked(root, logs):
    results = forked.SimpleQueue()
    (checker := forked.Process(target=_child, args=(check, root, logs), kwargs={"results": results})).start()
    while results.empty() and checker.is_alive():
        checker.join(0.05)
    found = (["the folder does not open"], Counter()) if results.empty() else results.get()
    checker.join()
    return found


def main(kills, seed):
    chance, faults, logs, unchecked = random.Random(seed), [], [], []
    with TemporaryDirectory() as folder:
        root = Path(folder)
        painted(root / "yard.mkv", 120, [0.1 + 3.5 * n for n in range(34)], 1.5, (320, 180))
        for number in range(kills):
            logs.append(root / f"shown-{number}.jsonl")
            unchecked.append(logs[-1])
            cue, telling = CUES[number % len(CUES)], forked.Event()
            (daemon := forked.Process(target=_child, args=(live, root, logs[-1], cue, telling))).start()
            if cue[0] and not telling.wait(TIMEOUT_SECONDS):
                faults.append(f"daemon {number} told of nothing")
            time.sleep(chance.uniform(0, LONGEST_LIFE))
            if not daemon.is_alive():
                faults.append(f"daemon {number} ended by itself")
            daemon.kill()
            daemon.join()
            if number % 3 != 1 and number < kills - 1:
                faults, unchecked = faults + checked(root, unchecked)[0], []
            print(f"{number + 1} kills, {len(faults)} faults", end="\r", file=sys.stderr)
        last_faults, counts = checked(root, logs)
    faults = list(dict.fromkeys(faults + last_faults))
    print(*faults, f"{kills} kills, {len(faults)} faults. Looked for: {dict(counts)}", sep="\n")
    return not faults and all(counts[key] for key in ("events", "answers", "frames", "clips"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    importlib.import_module("framelore.daemon.lifecycle")
    # This process never uses LanceDB itself, so a fork catches it in the middle of nothing.
    warnings.filterwarnings("ignore", "lancedb fork support")
    structlog.configure(
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
        wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING),
    )
    sys.exit(0 if main(arguments.kills, arguments.seed) else 1)
