"""How many streams one daemon carries when the models cost nothing, and what it spends its time on.

    python -m bench.ceiling [--streams N…] [--seconds S] [--still]

RTSP cameras of 640×360 at 10 frames a second are added in steps, until the daemon falls behind. Each has a visit of
3 s every two minutes or, with --still, none. The workers are real processes with scripted models that answer at once.
The RTSP server runs on the same cores. It takes about three minutes. The target is 40 streams, by which the manual
sizes large sites.
"""

import argparse
import json
import re
import signal
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from bench.support import meter, scripted_daemon
from bench.support.rig import daemon_in, lags, report, timestamp, total, turned
from tests.servers.mediamtx import MediaMtx

MIN_STREAMS = 40
STEPS = (8, 16, 32, 40, 48, 64, 96, 128, 192, 256)
LOOP_SECONDS = 120
PHASES = 8
"""Cameras whose visits come at different times. The streams share them."""
SETTLING_SECONDS = 10
MAX_LAG_SECONDS = 3
MAX_TRAIL_SECONDS = 12
"""By which what is stored may trail the clock. Coverage is written every 5 s, and a still frame may be 2 s old."""
JOBS = {
    "MainThread": "event loop",
    "live-": "receiving and decoding",
    "asyncio_": "change gates and tracking",
    "store-": "the store",
    "sight|speech|text|slow|reasoning": "feeding the workers",
}
"""By the beginning of a thread's name. LanceDB's own threads have none."""
UNNAMED = "LanceDB and other native threads"


def cpu_by_job(daemon):
    """CPU seconds so far."""
    told = daemon.log.read_text().count(scripted_daemon.THREADS_MARK)
    daemon.process.send_signal(signal.SIGUSR1)
    while len(found := re.findall(scripted_daemon.THREADS_MARK + r"(\{.*\})", daemon.log.read_text())) == told:
        time.sleep(0.05)
    names, seconds, own = json.loads(found[-1]), Counter(), sum(daemon.process.cpu_times()[:2])
    for thread in daemon.process.threads():
        if job := next((job for mark, job in JOBS.items() if re.match(mark, names.get(str(thread.id), ""))), None):
            seconds[job] += thread.user_time + thread.system_time
    return {**seconds, UNNAMED: own - seconds.total(), "the workers": meter.cpu_seconds(daemon.process) - own}


def hold(daemon, count, seconds):
    """Print a row, and return why the daemon is behind, if it is."""
    before, dropped, began = cpu_by_job(daemon), total(daemon.metrics(), "framelore_dropped_total"), time.monotonic()
    psutil.cpu_percent()
    waits = []
    while time.monotonic() - began < seconds:
        time.sleep(4)
        waits += lags(metrics := daemon.metrics(), "sight").values()
    after, wall, machine = cpu_by_job(daemon), time.monotonic() - began, psutil.cpu_percent()
    cores = Counter({job: (after[job] - before.get(job, 0)) / wall for job in after})
    rows = daemon.rows("/api/streams")
    trail = max(time.time() - timestamp(row["end"]) if row["end"] else wall for row in rows)
    lag, dropped = np.percentile(waits, 95), total(metrics, "framelore_dropped_total") - dropped
    print(
        f"{count} streams: {cores.total():.2f} cores ({100 * cores.total() / count:.2f}% of one each), "
        f"{daemon.process.memory_info().rss / 1e6:.0f} MB, {daemon.process.num_threads()} threads, "
        f"lag {lag:.1f} s at the 95th percentile; the machine is {machine:.0f}% busy"
    )
    print("  " + "; ".join(f"{job} {share:.3f}" for job, share in cores.most_common()), flush=True)
    signs = {
        f"sight lags {lag:.1f} s": lag > MAX_LAG_SECONDS,
        f"the memory trails by {trail:.0f} s": trail > MAX_TRAIL_SECONDS,
        f"{dropped:.0f} items were dropped": dropped > count * seconds / 10,
        "a stream is down": any(row["state"] != "live" for row in rows),
    }
    if not any(signs.values()):
        return None
    cause = "The cores are full" if machine > 90 else "Cores are left, so the limit is within the one process"
    job, share = cores.most_common(1)[0]
    return f"{', '.join(filter(signs.get, signs))}. {cause}. The largest cost is {job}, at {share:.2f} cores."


def main(streams, seconds, still):
    with TemporaryDirectory() as scratch, MediaMtx(folder := Path(scratch)) as server:
        film = scripted_daemon.painted(folder / "yard.mp4", 10 if still else LOOP_SECONDS, [] if still else [6], 3)
        starts = [0] if still else [phase * LOOP_SECONDS // PHASES // 2 * 2 for phase in range(PHASES)]
        urls = [server.publish(turned(film, start), f"from{start}", loop=True) for start in starts]
        with daemon_in(folder, scripted_daemon.command(0)) as daemon:
            daemon.warm_up()
            held = 0
            for count in streams:
                for number in range(held, count):
                    daemon.add(f"camera{number}", urls[number % len(urls)])
                time.sleep(SETTLING_SECONDS)
                if cause := hold(daemon, count, seconds):
                    print(f"The ceiling is between {held} and {count} streams: {cause}")
                    return held
                held = count
            print(f"It carries {held} streams. The ceiling is higher.")
            return held


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--streams", type=int, nargs="+", default=STEPS, metavar="N")
    parser.add_argument("--seconds", type=float, default=16, help="for which each step is measured")
    parser.add_argument("--still", action="store_true")
    carried = main(**vars(parser.parse_args()))
    report([f"it was seen to carry {carried} streams, and not {MIN_STREAMS}"] * (carried < MIN_STREAMS))
