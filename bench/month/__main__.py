"""Whether a month of memory answers as quickly, starts as soon and takes as much memory as three days do.

    python -m bench.month [--days N] [--keep FOLDER] [--cpu]

days.py says what is stored. Vectors are random, which is the hardest case for their index, and pictures are tiny.
Each folder is opened by a fresh process, and asked through the HTTP routes. The parser, the sentence model and the
reranker are real, and the image-text model is scripted. A time is the median of three, after a first that warms up.

The targets: a day's window takes at most twice as long, the whole month and each page under a second, start-up and
memory under 1.5 times as much, and the vector index finds 90% of the ten nearest.
"""

import argparse
import asyncio
import json
import logging
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil
import structlog

from bench.month.days import CAMERAS, DAY, END, MICROPHONES, PICTURE_WIDTH, SENTENCE_WIDTH, Day
from framelore.config.settings import Settings
from framelore.daemon.lifecycle import daemon_app
from framelore.daemon.service import open_service
from framelore.ingest.types.observations import Coverage, Crop, KeyFrame, Sighting, Utterance
from framelore.memory.store import compaction, tables
from framelore.memory.store.store import Store
from framelore.memory.types.records import Assignment, Caption, Edge, Entity, Episode, Scene
from framelore.memory.types.window import Window
from framelore.models.workers.pool import LocalWorkers
from tests.query.street import LABELS
from tests.scripted import ScriptedWorkers, word_vectors

FEW_DAYS = 3
MAX_DAY_RATIO, MAX_WHOLE_SECONDS, MAX_GROWTH = 2.0, 1.0, 1.5
MIN_RECALL = 0.9
REPEATS = 3
QUESTIONS = (
    "How many people came by?",
    "When was a cat last seen?",
    "How many cars came by per hour?",
    "Was there a horse?",
    "Was there a red bicycle?",
    "How many times was Okonkwo mentioned?",
)
SEARCHES = ({"q": "who will mend the boiler"}, {"q": "plumber AND boiler", "exact": True})
PAGES = ("timeline?kind=episode&kind=scene&kind=gap", "entities", "entities/{first}", "graph", "activity?step=86400")
KINDS = (Coverage, Utterance, Sighting, Crop, KeyFrame, Scene, Caption, Entity, Assignment, Edge, Episode)


async def write(folder, days):
    async with Store(folder, Settings()) as store:
        for number in reversed(range(days)):
            await store.put(Day(number).records())
        await store.flush()
        compaction.QUIET_SECONDS = compaction.READER_GRACE = 0
        await store.tidy()


async def recall(store):
    """The share of the ten nearest that the index finds too."""
    queries, found = np.random.default_rng(99).standard_normal((10, SENTENCE_WIDTH), np.float32), []
    for exact_rows in (tables.EXACT_ROWS, 10**9):
        tables.EXACT_ROWS = exact_rows
        nearest = [await store.nearest(Utterance, query, Window(), 24) for query in queries]
        found.append({(n, record.id) for n, own in enumerate(nearest) for record, _ in own[:10]})
    return len(found[0] & found[1]) / len(found[1])


async def measure(folder, clock):
    settings, figures = Settings(data=folder, timezone="UTC"), {}
    scripted = {"embed_phrases": lambda texts: word_vectors(texts, PICTURE_WIDTH), "logit_scale": lambda: 100.0}
    with LocalWorkers(settings.models) as real:
        workers = ScriptedWorkers(real, labels=lambda: [*LABELS, "horse"], **scripted)
        async with open_service(settings, workers, lambda: END) as service:
            store, app = service.resources.store, httpx.ASGITransport(daemon_app(service, "key"))
            assert len(await store.extents()) == len(CAMERAS + MICROPHONES)
            for kind in KINDS:
                await store.read(kind, Window(since=END - 60))
            figures["start-up, CPU s"] = time.process_time()
            async with httpx.AsyncClient(transport=app, base_url="http://127.0.0.1/api/", timeout=None) as client:

                async def timed(name, method, path, **request):
                    seconds = []
                    for _ in range(1 + REPEATS):
                        began = clock()
                        reply = (await client.request(method, path, **request)).raise_for_status().json()
                        seconds.append(clock() - began)
                    assert reply.get("status") == "answered" if path == "ask" else reply.get("items", True), reply
                    print(f"{name} {reply.get('answer', '')}", file=sys.stderr)
                    figures[name] = median(seconds[1:])

                one_day = {"since": _text(END - 2 * DAY), "until": _text(END - DAY)}
                for span, window in (("day", one_day), ("whole", {})):
                    for question in QUESTIONS:
                        streams = MICROPHONES if "mention" in question else CAMERAS
                        asked = {"question": question, "method": "compute", "streams": streams, **window}
                        await timed(f"{span}: {question}", "POST", "ask", json=asked)
                    for search in SEARCHES:
                        await timed(
                            f"{span}: search {search['q']}", "GET", "search", params=search | window | {"limit": 10}
                        )
                figures["memory, MB"] = psutil.Process().memory_info().rss / 1e6
                first = (await client.get("entities?limit=1")).json()["items"][0]["id"]
                for page in PAGES:
                    await timed(f"page: {page}", "GET", page.format(first=first))
            figures["recall of the vector index"] = await recall(store)
            figures["on disk, MB"] = store.size() / 1e6
            figures["files"] = sum(path.is_file() for path in folder.rglob("*"))
    return figures


def _text(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat()


def is_met(name, few, many):
    if name.startswith("day"):
        return many <= MAX_DAY_RATIO * few
    if name.startswith(("whole", "page")):
        return many < MAX_WHOLE_SECONDS
    if name.startswith("recall"):
        return many >= MIN_RECALL
    return many < MAX_GROWTH * few or not name.startswith(("start-up", "memory"))


def main(arguments):
    results = []
    with ExitStack() as stack:
        root = arguments.keep or Path(stack.enter_context(TemporaryDirectory()))
        for days in (FEW_DAYS, arguments.days):
            if not (folder := root / str(days)).exists():
                asyncio.run(write(folder, days))
            command = [sys.executable, "-m", "bench.month", "--measure", folder, *["--cpu"] * arguments.cpu]
            results.append(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))
    rows = [(name, few, results[1][name]) for name, few in results[0].items()]
    print(f"| seconds, unless named | {FEW_DAYS} days | {arguments.days} days | ratio | |\n|---|---|---|---|---|")
    for name, few, many in rows:
        print(f"| {name} | {few:.3f} | {many:.3f} | {many / few:.2f} | {'' if is_met(name, few, many) else 'missed'} |")
    return all(is_met(*row) for row in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--keep", type=Path, help="write the folders here, or use those that are there")
    parser.add_argument("--cpu", action="store_true", help="on a busy machine: count this process's CPU seconds alone")
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    structlog.configure(
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
        wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING),
    )
    if arguments.measure:
        clock = time.process_time if arguments.cpu else time.perf_counter
        print(json.dumps(asyncio.run(measure(arguments.measure, clock))))
    else:
        sys.exit(0 if main(arguments) else 1)
