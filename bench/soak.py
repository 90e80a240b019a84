"""A soak test: whether a daemon with real models leaks, through a long live run with repeated outages.

    python -m bench.soak FOOTAGE [--minutes 60] [--folder DIR]

Two RTSP cameras are mostly still. Each has a visit every two minutes, and one also a spoken sentence. Every few
minutes they stall, or their server goes away. Questions come all along. Retention is so short that it works from the
warm-up on. The first third of the run is the warm-up, and the last third is held against the middle one.
"""

import argparse
import itertools
import os
import time
from contextlib import nullcontext, suppress
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from bench.support import meter
from bench.support.rig import COMMAND, FPS, SIZE, daemon_in, report, with_sound
from bench.support.scenes import still_camera
from tests.servers.mediamtx import MediaMtx

LOOP_SECONDS = 120
SAMPLES = 180
OUTAGES = 12
OUTAGE_SECONDS = 15
BYTES = {"clips": 8_000_000, "frames": 500_000, "memory": 1_000_000}
"""For each stream."""
KEPT_SHARE = 1 / 5
"""Of the run. Frames and memory expire after that."""
WORKING_BYTES = 32_000_000
"""What no setting bounds: the journal, open segments, and old versions of tables until their compaction."""
GROWTH = {"megabytes": (1.03, 0), "own_megabytes": (1.05, 0), "threads": (1, 4), "open_files": (1, 6)}
"""How far a median may rise and count as level: by a factor, and then by an amount."""
PEAK_GROWTH = {"table_files": (1.2, 10), "disk_megabytes": (1.2, 1)}
"""These rise and fall with each compaction, so their peaks are compared."""
QUESTIONS = ("How many people came by?", "Is anyone there now?", 'Did anyone say "styles"?', "What happened so far?")


@dataclass(frozen=True)
class Sample:
    """Of the daemon and its workers together, except `own_megabytes`."""

    minute: float
    megabytes: float
    own_megabytes: float
    threads: int
    open_files: int
    table_files: int
    disk_megabytes: float
    live: int


def sample(daemon, minute):
    threads = open_files = size = table_files = 0
    for member in meter.family(daemon.process):
        with suppress(psutil.NoSuchProcess):
            threads, open_files = threads + member.num_threads(), open_files + member.num_fds()
    for folder, _, names in os.walk(daemon.data):
        table_files += len(names) * Path(folder).is_relative_to(daemon.data / "tables")
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(folder, name).stat().st_size
    own = daemon.process.memory_full_info().pss
    live = sum(row["state"] == "live" for row in daemon.rows("/api/streams"))
    megabytes = 1000 * meter.gigabytes(daemon.process)
    return Sample(minute, megabytes, own / 1e6, threads, open_files, table_files, size / 1e6, live)


def judge(samples, streams):
    """The targets that were missed."""
    third, misses = len(samples) // 3, []
    # An outage closes connections, which is no sign of anything.
    middle, last = ([one for one in part if one.live == streams] for part in (samples[third:-third], samples[-third:]))
    if min(len(middle), len(last)) < third / 2:
        return ["the streams were not live for half of the time"]
    for table, summary in ((GROWTH, median), (PEAK_GROWTH, max)):
        for name, (factor, amount) in table.items():
            before, after = (summary(getattr(one, name) for one in part) for part in (middle, last))
            print(f"{name} ({summary.__name__}): {before:.1f} in the middle third, {after:.1f} in the last")
            if after > before * factor + amount:
                misses.append(f"{name} rose from {before:.1f} to {after:.1f}")
    peak, bound = max(one.disk_megabytes for one in samples), (streams * sum(BYTES.values()) + WORKING_BYTES) / 1e6
    print(f"disk: at most {peak:.1f} MB, against a bound of {bound:.1f} MB")
    return misses + [f"the disk held {peak:.1f} MB"] * (peak > bound)


def make_films(footage, folder):
    door, yard = (
        still_camera(footage, folder / f"{name}.mp4", LOOP_SECONDS, SIZE, FPS, [visit])
        for name, visit in (("silent", 10), ("yard", 70))
    )
    sentence = min((footage / "audio/fleurs").glob("fleurs-en-*.ogg"))
    return {"door": with_sound(door, sentence, folder / "door.mp4", LOOP_SECONDS), "yard": yard}


def soak(footage, folder, minutes, command=COMMAND):
    films, samples, misses = make_films(footage, folder), [], []
    bounds = {kind: {"max_bytes": size} for kind, size in BYTES.items()}
    for kind in ("frames", "memory"):
        bounds[kind]["max_days"] = KEPT_SHARE * minutes / (24 * 60)
    with MediaMtx(folder) as server:

        def publish():
            return {name: {"url": server.publish(file, name, loop=True)} for name, file in films.items()}

        outages = itertools.cycle([(server.freeze, server.thaw), (server.stop, lambda: (server.start(), publish()))])
        with daemon_in(folder, command, defaults=bounds, streams=publish()) as daemon:
            daemon.warm_up()
            print(*(field.name for field in fields(Sample)), sep="\t")
            began, step = time.monotonic(), minutes * 60 / SAMPLES
            for number in range(SAMPLES):
                time.sleep(max(0, began + number * step - time.monotonic()))
                samples.append(sample(daemon, (time.monotonic() - began) / 60))
                print(*(round(value, 1) for value in astuple(samples[-1])), sep="\t", flush=True)
                if number % 3 == 2:
                    answer = daemon.ask(QUESTIONS[number // 3 % len(QUESTIONS)])
                    misses += [f"a question failed: {answer['error']}"] if answer["status"] == "error" else []
                if number % (SAMPLES // OUTAGES) == SAMPLES // OUTAGES // 2:
                    fail, mend = next(outages)
                    fail()
                    time.sleep(min(OUTAGE_SECONDS, 2 * step))
                    mend()
            outages_seen = sum(one.value for one in daemon.metrics()["framelore_stream_outages_total"])
            visits = daemon.rows("/api/timeline", kind="sighting")
            print(f"{outages_seen:.0f} outages; the memory holds {len(visits)} sightings")
            misses += ["the memory holds no sighting"] * (not visits)
            misses += ["the daemon did not end cleanly"] * (daemon.stop() != 0 or "Traceback" in daemon.log.read_text())
    return judge(samples, len(films)) + list(dict.fromkeys(misses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--folder", type=Path, help="a new folder, in which the log and the data are left")
    args = parser.parse_args()
    with nullcontext(args.folder) if args.folder else TemporaryDirectory() as scratch:
        Path(scratch).mkdir(parents=True, exist_ok=True)
        report(soak(args.footage, Path(scratch).absolute(), args.minutes))
