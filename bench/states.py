"""How right a state is on the rest of a recording, after it was taught on the first part.

python -m bench.states FOOTAGE

The truth is model-labelled, from one frame a second. Each of those seconds is scored, and "unknown" counts as wrong.
The target is 90% in every case.
The method and its thresholds were chosen on the cases marked `tuned`, and on a gate drawn into that recording.
"""

import argparse
import asyncio
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.support.rig import report
from framelore.config.models import ModelSettings
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.ingest.codec.probe import probe
from framelore.models.workers.pool import LocalWorkers

TARGET = 0.9


@dataclass(frozen=True)
class Case:
    file: str
    zone: str
    box: tuple[float, float, float, float]
    examples: dict[str, list[int]]
    """The first state is the one that `intervals` are of."""
    intervals: list[tuple[int, int]]
    """The first and last second of each."""
    rest: int
    """The second at which scoring starts."""
    tuned: bool = False


VISITS = [(7, 18), (24, 43), (51, 68), (76, 85), (93, 118), (125, 134)]
ONE_BY_ONE, GYM = "one-by-one-person-detection.mp4", "meva_gym_G330_annotated.mp4"
RETURNING, RETURNS = "derived_returning_visitor.mp4", [(7, 11), (18, 27), (37, 46), (51, 57)]
TABLE = (0.47, 0.15, 0.71, 0.8)
CASES = [
    Case(ONE_BY_ONE, "table", TABLE, {"occupied": [12, 30], "free": [2, 21]}, VISITS, 46, tuned=True),
    Case(ONE_BY_ONE, "floor", (0.45, 0.6, 0.72, 0.95), {"occupied": [12, 30], "free": [2, 21]}, VISITS, 46, tuned=True),
    Case(RETURNING, "table", TABLE, {"occupied": [9, 11], "free": [2, 14]}, RETURNS, 16),
    Case(RETURNING, "table", TABLE, {"occupied": [9, 22], "free": [2, 14]}, RETURNS, 29),
    # After a group has left, people only walk through these two, which must not flip them.
    Case(GYM, "court", (0.5, 0.48, 0.75, 0.83), {"occupied": [4, 10], "free": [16, 21]}, [(0, 14)], 22),
    Case(GYM, "corner", (0.3, 0.72, 0.5, 0.97), {"occupied": [2, 8], "free": [15, 21]}, [(0, 13)], 22),
    Case(
        "car-detection.mp4", "lane", (0.2, 0.0, 0.65, 1.0), {"occupied": [6, 7], "free": [2, 11]},
        [(5, 8), (16, 18), (26, 27)], 12,
    ),
]  # fmt: skip


class Counting:
    """Counts the embeddings of zones. Key frames get no real vectors: states don't read them, and they take longest."""

    def __init__(self, workers):
        self.workers, self.embedded = workers, 0

    async def run(self, call):
        if call.skill == "image_text":
            return np.ones((len(call.arguments[0]), 1), np.float32)
        self.embedded += call.skill == "appearance"
        return await self.workers.run(call)


async def measure(case, footage, workers):
    """The stored intervals, and what teaching the second state cost."""
    left, top, right, bottom = case.box
    zones = {case.zone: [(left, top), (right, top), (right, bottom), (left, bottom)]}
    counting = Counting(workers)
    with TemporaryDirectory() as data:
        # States need only that the picture is looked at, and this is the cheapest stage that does.
        settings = load_settings(data=data, streams={"cam": {"zones": zones, "stages": ["key_frames"], "fps": 1}})
        async with connect(settings, create=True, workers=counting) as client:
            async for step in client.replay({"files": [str(footage / "camera" / case.file)], "name": "cam"}):
                assert step["type"] != "failure", step
            began = time.monotonic()
            for state, at in case.examples.items():
                lesson = {"stream": "cam", "zone": case.zone, "state": state, "at": at}
                await client.request("POST", "/api/states", json=lesson)
            seconds = time.monotonic() - began
            rows = [row async for row in client.rows("GET", "/api/timeline", {"kind": "state"}, None)]
    return rows, seconds, counting.embedded


def score(case, rows, length):
    marked, other = case.examples
    seconds = range(case.rest, int(length))
    truth = [marked if any(first <= second <= last for first, last in case.intervals) else other for second in seconds]
    told = [
        next((row["state"] for row in reversed(rows) if 0 <= second - row["offset"] <= row["duration"]), "unknown")
        for second in seconds
    ]
    right = sum(one == true for one, true in zip(told, truth, strict=True))
    intervals = sum(row["state"] == marked and row["offset"] >= case.rest for row in rows)
    return right / len(truth), told.count("unknown") / len(truth), max(Counter(truth).values()) / len(truth), intervals


async def main(footage):
    misses = []
    with LocalWorkers(ModelSettings()) as workers:
        for case in CASES:
            length = probe(footage / "camera" / case.file).duration
            rows, seconds, embedded = await measure(case, footage, workers)
            right, unknown, commonest, intervals = score(case, rows, length)
            name = f"{case.file} {case.zone}, taught at {case.examples['occupied']}"
            print(
                f"{name}{' (tuned on)' * case.tuned}: "
                f"{right:.0%} right, {unknown:.0%} unknown; always the commonest state {commonest:.0%}; "
                f"{intervals} intervals for {sum(first >= case.rest for first, _ in case.intervals)}; "
                f"{embedded} embeddings and {seconds:.0f} s for {length:.0f} s",
                flush=True,
            )
            misses += [f"{name} is {right:.0%} right"] * (right < TARGET)
    return misses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    report(asyncio.run(main(parser.parse_args().footage)))
