"""Load shedding and backfill: what a daemon does at three times the load that it can hold, and afterwards.

    python -m bench.overload FOOTAGE [--seconds 90] [--idle] [--scripted PACE]

One busy camera, with `priority = "high"`, shows how much of the sight worker's time it takes. Then there are three
times as many as would fill that. One of them has "low", and shows the same as the first. After that time all but the
first are paused, and with --idle that one too. With --scripted, the models only sleep, for PACE times their usual time.

It fails unless:
- work is shed in order and is reported, the high stream sheds nothing, and memory stays under 5 GB;
- within 180 s of the overload's end nothing is shed, and the deferred key frames and captions are caught up;
- no `shed` gap is left after that and twice the time that the gaps take at the gauged pace, in the spare capacity;
- the low stream then has the visits of the high one.
"""

import argparse
import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.support import scripted_daemon
from bench.support.meter import Meter
from bench.support.rig import COMMAND, busy_camera, daemon_in, lags, report, timestamp, total, turned
from framelore.daemon.streams.load_shedding import ORDER
from tests.servers.mediamtx import MediaMtx

OVERLOAD = 3
MAX_GIGABYTES = 5
GAUGING_SECONDS = 36
MAX_RECOVERY_SECONDS = 180
BACKFILL_SLACK = 2
"""Backfill also sees margins, writes captions, and steps back at each arrival on a live stream."""
MIN_SPARE = 0.25
"""Of one camera's load. It bounds the wait on a machine that has none."""
MARGIN_SECONDS = 3
"""By which two streams may differ on when someone came."""
MAX_LAGS = {"sight": 3, "key_frames": 5, "memory": 30}
"""Seconds, once it has recovered."""
SIGHT_MODELS = ("detector", "image_text", "appearance", "screen_text")


def capacity(daemon):
    """How many streams like its one would keep the sight worker busy all the time."""

    def spent():
        metrics = daemon.metrics()
        return sum(total(metrics, "framelore_model_seconds_sum", model=model) for model in SIGHT_MODELS)

    before = spent()
    time.sleep(GAUGING_SECONDS)
    return GAUGING_SECONDS / (spent() - before)


def shedding(metrics):
    return [work for work in ORDER if total(metrics, "framelore_shedding", work=work)]


def endure(daemon, seconds):
    """When each kind of work was first reported as shed, and the lags of sight by stream."""
    began, told, waits = time.monotonic(), {}, {}
    while (elapsed := time.monotonic() - began) < seconds:
        metrics = daemon.metrics()
        told = dict.fromkeys(shedding(metrics), elapsed) | told
        for name, lag in lags(metrics, "sight").items():
            waits.setdefault(name, []).append(lag)
        time.sleep(1)
    return told, {name: np.percentile(own, 95) for name, own in waits.items()}


def recover(daemon):
    """After how many seconds nothing is shed, and what was deferred is caught up."""
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < MAX_RECOVERY_SECONDS:
        metrics = daemon.metrics()
        if not shedding(metrics) and all(
            max(lags(metrics, stage).values(), default=0) < lag for stage, lag in MAX_LAGS.items()
        ):
            return elapsed
        time.sleep(1)
    print("Still behind:", *shedding(metrics), {stage: lags(metrics, stage) for stage in MAX_LAGS})
    return math.inf


def backfill(daemon, patience):
    """After how many seconds it has nothing left to go over. Infinite once it makes no headway for that long."""
    began = moved = time.monotonic()
    least = math.inf
    while left := total(metrics := daemon.metrics(), "framelore_backfill_left_seconds"):
        # What is left falls only once a stretch's layers are built too.
        if (undone := left - total(metrics, "framelore_backfilled_seconds_total")) < least:
            least, moved = undone, time.monotonic()
        if time.monotonic() - moved > patience:
            print(f"Still to be backfilled: {left:.0f} s")
            return math.inf
        time.sleep(1)
    return time.monotonic() - began


def shed_seconds(daemon, names):
    rows = [row for row in daemon.rows("/api/timeline", kind=["gap"]) if row["text"].endswith("shed")]
    return {name: sum(row["duration"] for row in rows if row["stream"] == name) for name in names}


def visits(daemon, since, until):
    """How many came on the high and on the low stream, in the time that both were sure to be connected."""
    people = [entity for entity in daemon.rows("/api/entities") if entity["label"] == "person"]
    found = {"high": [], "low": []}
    for entity in people:
        found.get(entity["stream"], []).extend(timestamp(seen["time"]) for seen in entity["sightings"])
    inside = [time for time in found["high"] if since + 3 * MARGIN_SECONDS <= time <= until - 2 * MARGIN_SECONDS]
    first, last = min(inside, default=until) - MARGIN_SECONDS, max(inside, default=since) + MARGIN_SECONDS
    return [sum(first < time < last for time in own) for own in found.values()]


def measure(footage, seconds, idle=False, scripted=None):
    with TemporaryDirectory() as scratch, MediaMtx(folder := Path(scratch)) as server:
        if scripted is None:
            film, command = busy_camera(footage, folder / "busy.mp4"), COMMAND
        else:
            film = scripted_daemon.painted(folder / "busy.mp4", 72, [2, 20, 38, 56], 12)
            command = scripted_daemon.command(scripted)
        urls = [server.publish(turned(film, start), f"from{start}", loop=True) for start in (0, 12, 26, 60)]
        first = {"high": {"url": urls[0], "priority": "high"}}
        with daemon_in(folder, command, streams=first) as daemon, Meter(daemon.process.pid) as meter:
            daemon.warm_up("detector", "appearance")
            # The gap of its start would be gauged as the camera's own cost.
            backfill(daemon, GAUGING_SECONDS)
            holds = capacity(daemon)
            extra = [f"normal{number}" for number in range(max(math.ceil(OVERLOAD * holds) - 2, 1))]
            print(f"It can hold {holds:.1f} busy cameras, and gets {len(extra) + 2}.", flush=True)
            daemon.add("low", urls[0], priority="low")
            for number, name in enumerate(extra, 1):
                daemon.add(name, urls[number % len(urls)])
            since = time.time()
            told, waits = endure(daemon, seconds)
            until, status = time.time(), {row["name"]: row["shedding"] for row in daemon.rows("/api/streams")}
            during = daemon.rows("/api/timeline", kind=["gap"], stream="high")
            for name in ("low", *extra, *["high"] * idle):
                daemon.http.patch(f"/api/streams/{name}", json={"paused": True}).raise_for_status()
            recovery = recover(daemon)
            metrics = daemon.metrics()
            owed = total(metrics, "framelore_backfill_left_seconds")
            allowed = BACKFILL_SLACK * owed / max(holds - (not idle), MIN_SPARE)
            print(f"Recovered in {recovery:.0f} s, with {owed:.0f} s to backfill in {allowed:.0f} s.", flush=True)
            backfilled = backfill(daemon, allowed)
            left, counts = shed_seconds(daemon, waits), visits(daemon, since, until)
            rows, metrics = daemon.rows("/api/timeline", kind=["caption"]), daemon.metrics()
            log = daemon.log.read_text().splitlines()
    said, errors = ([line for line in log if words in line] for words in ("the streams ", "[error"))
    closed = {name: total(metrics, "framelore_backfilled_seconds_total", stream=name) for name in waits}
    meanwhile = [row for row in rows if since + 15 < timestamp(row["time"]) < until]
    print(*said, *errors, sep="\n")
    print("Reported as shed after: " + ", ".join(f"{work} {told[work]:.0f} s" for work in ORDER if work in told))
    for rank, names in (("high", ["high"]), ("normal", extra), ("low", ["low"])):
        lag, late, gaps = (np.mean([table[name] for name in names]) for table in (waits, closed, left))
        print(f"{rank}: sight lags {lag:.1f} s at the 95th percentile; {late:.0f} s backfilled, {gaps:.1f} s lost")
    print(f"{meter.cost.gigabytes:.2f} GB; backfilled in {backfilled:.0f} s; {len(meanwhile)} captions of that time")
    print("Visits on the high and the low stream: {} and {}".format(*counts))
    times = [told.get(work, math.inf) for work in ORDER]
    high_shed = any(row["text"].endswith("shed") and timestamp(row["time"]) > since for row in during)
    missed = {
        "it did not shed in order": times != sorted(times) or "frames" not in told,
        "the high stream did not come first": high_shed or waits["high"] >= waits["low"],
        "it did not say so": not (said and "key_frames" in status["high"] and "keep up" in said[-1]),
        f"it takes {meter.cost.gigabytes:.1f} GB": meter.cost.gigabytes >= MAX_GIGABYTES,
        f"it did not recover in {MAX_RECOVERY_SECONDS} s": recovery == math.inf,
        "no caption was caught up": not meanwhile,
        "no gap came about, so backfill was not tried": not (closed["low"] or left["low"]),
        f"backfill took over {allowed:.0f} s": backfilled > allowed,
        f"{sum(left.values()):.1f} s of shed gaps are left": any(left.values()),
        "the low stream has {1} visits, for {0}".format(*counts): counts[0] != counts[1] or not counts[0],
    }
    return list(filter(missed.get, missed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--idle", action="store_true")
    parser.add_argument("--scripted", type=float, metavar="PACE")
    report(measure(**vars(parser.parse_args())))
