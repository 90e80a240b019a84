"""Load shedding: what a daemon does at three times the load that it can hold, and afterwards.

    python -m bench.overload FOOTAGE [--seconds 90] [--scripted PACE]

One busy camera, with `priority = "high"`, shows how much of the sight worker's time it takes. Then there are three
times as many as would fill that, one of them with "low". After that time all but the first are paused. It takes about
four minutes. With --scripted, the models only sleep, for PACE times their usual time.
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
MAX_RECOVERY_SECONDS = 600
"""The stream that goes on takes half of the machine, so catching up takes several times as long as the overload."""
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
        if not shedding(metrics) and all(max(lags(metrics, stage).values()) < lag for stage, lag in MAX_LAGS.items()):
            return elapsed
        time.sleep(1)
    print("Still behind:", *shedding(metrics), {stage: lags(metrics, stage) for stage in MAX_LAGS})
    return math.inf


def measure(footage, seconds, scripted=None):
    with TemporaryDirectory() as scratch, MediaMtx(folder := Path(scratch)) as server:
        if scripted is None:
            film, command = busy_camera(footage, folder / "busy.mp4"), COMMAND
        else:
            film, command = (
                scripted_daemon.painted(folder / "busy.mp4", 72, [2, 20, 38, 56], 12),
                scripted_daemon.command(scripted),
            )
        urls = [server.publish(turned(film, start), f"from{start}", loop=True) for start in (0, 12, 26, 60)]
        first = {"high": {"url": urls[0], "priority": "high"}}
        with daemon_in(folder, command, streams=first) as daemon, Meter(daemon.process.pid) as meter:
            daemon.warm_up("detector", "appearance")
            holds = capacity(daemon)
            extra = [f"normal{number}" for number in range(math.ceil(OVERLOAD * holds) - 2)]
            print(f"It can hold {holds:.1f} busy cameras, and gets {len(extra) + 2}.", flush=True)
            daemon.add("low", urls[1], priority="low")
            for number, name in enumerate(extra, 2):
                daemon.add(name, urls[number % len(urls)])
            since = time.time()
            told, waits = endure(daemon, seconds)
            until, status = time.time(), {row["name"]: row["shedding"] for row in daemon.rows("/api/streams")}
            for name in ("low", *extra):
                daemon.http.patch(f"/api/streams/{name}", json={"paused": True}).raise_for_status()
            recovery = recover(daemon)
            rows = daemon.rows("/api/timeline", kind=["gap", "caption"])
            said = [line for line in daemon.log.read_text().splitlines() if "the streams " in line]
    lost = {name: sum(_shed(row) for row in rows if row["stream"] == name) for name in waits}
    meanwhile = [row for row in rows if since + 15 < timestamp(row["time"]) < until and row["kind"] == "caption"]
    print(*said, sep="\n")
    print("Reported as shed after: " + ", ".join(f"{work} {told[work]:.0f} s" for work in ORDER if work in told))
    for rank, names in (("high", ["high"]), ("normal", extra), ("low", ["low"])):
        lag, gaps = (np.mean([table[name] for name in names]) for table in (waits, lost))
        print(f"{rank}: sight lags {lag:.1f} s at the 95th percentile, and loses {gaps:.0f} s")
    print(f"{meter.cost.gigabytes:.2f} GB; recovered in {recovery:.0f} s; {len(meanwhile)} captions of that time")
    times = [told.get(work, math.inf) for work in ORDER]
    missed = {
        "it did not shed in order": times != sorted(times) or "frames" not in told,
        "the high stream did not come first": lost["high"] or waits["high"] >= waits["low"],
        "it did not say so": not (said and "key_frames" in status["high"] and "keep up" in said[-1]),
        f"it takes {meter.cost.gigabytes:.1f} GB": meter.cost.gigabytes >= MAX_GIGABYTES,
        "it did not recover": recovery == math.inf,
        "no caption was caught up": not meanwhile,
    }
    return list(filter(missed.get, missed))


def _shed(row):
    return row["duration"] if row["kind"] == "gap" and row["text"].endswith("shed") else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--scripted", type=float, metavar="PACE")
    report(measure(**vars(parser.parse_args())))
