"""How soon `--help` answers, and how soon `serve` records a camera.

    python -m bench.startup [--runs 5]

The daemon runs in a network namespace that has only loopback, with an RTSP camera of 10 frames a second and a key
frame every 2 s. The models must be cached. "Recorded" is the first instant that the clips hold. That is on disk a
little later, since FFmpeg first reads up to 2 s of the stream to learn its tracks.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.support import meter, scripted_daemon
from bench.support.rig import COMMAND, daemon_in, report
from tests.needs import program
from tests.servers.mediamtx import MediaMtx

MAX_HELP_SECONDS, MAX_RECORDING_SECONDS = 0.5, 3


def start(folder, url, until_ready):
    """Seconds from the command to each step. Each start finds the memory of the one before."""
    segment_index, began, steps = folder / "data/clips/door", time.time(), {}
    earlier = set(segment_index.glob("*.ts"))
    with daemon_in(folder, streams={"door": {"url": url}}) as daemon:
        while not (new := [path for path in segment_index.glob("*.ts") if path not in earlier]):
            if daemon.process.poll() is not None:
                raise SystemExit(daemon.log.read_text())
            time.sleep(0.02)
        steps["recorded"], steps["on disk"] = int(new[0].stem.split("-")[0]) / 1000 - began, time.time() - began
        for step, path in [("listening", "/healthz"), ("ready for questions", "/readyz")][: 1 + until_ready]:
            daemon.wait_until(lambda own=path: daemon.http.get(own).is_success)
            steps[step] = time.time() - began
        daemon.stop()
    return steps


def measure(runs):
    helped = median(meter.run([*COMMAND, "--help"])[0].wall for _ in range(runs))
    print(f"--help: {helped:.2f} s")
    with TemporaryDirectory() as scratch, MediaMtx(folder := Path(scratch)) as server:
        url = server.publish(scripted_daemon.painted(folder / "yard.mp4", 10, [], 1), loop=True)
        starts = [start(folder, url, until_ready=run == runs - 1) for run in range(runs)]
    for step in starts[-1]:
        seconds = [one[step] for one in starts if step in one]
        print(f"{step}: {median(seconds):.1f} s at the median, {max(seconds):.1f} s at most")
    recorded = median(one["recorded"] for one in starts)
    missed = {
        f"--help takes {helped:.2f} s": helped >= MAX_HELP_SECONDS,
        f"recording begins after {recorded:.1f} s": recorded > MAX_RECORDING_SECONDS,
    }
    return list(filter(missed.get, missed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--isolated", action="store_true", help="it is in its namespace already")
    args = parser.parse_args()
    if not args.isolated:
        again = [sys.executable, "-m", "bench.startup", "--isolated", *sys.argv[1:]]
        alone = [program("unshare"), "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
        sys.exit(subprocess.run([*alone, *again]).returncode)
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)
    report(measure(args.runs))
