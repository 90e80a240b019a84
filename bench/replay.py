"""What a replay costs: its time as a share of the recording's length, and the peak memory of all its processes.

python -m bench.replay FOOTAGE
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from framelore.ingest.recordings import probe

MAX_SHARES = {"audio/lewin_physics_lecture.webm": 1.0, "camera/one-by-one-person-detection.mp4": 1.5}
MAX_GIGABYTES = 6
SAMPLE_SECONDS = 0.5


def gigabytes(parent):
    """Resident memory. Pages that the workers share are counted once for each, so this errs high."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total / 1e9


def measure(file):
    """The whole command is timed, with its start and the loading of its models."""
    with TemporaryDirectory() as data:
        began, peak = time.monotonic(), 0.0
        command = [Path(sys.executable).with_name("framelore"), "replay", file, "--data", data]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as replay:
            while replay.poll() is None:
                peak = max(peak, gigabytes(replay))
                time.sleep(SAMPLE_SECONDS)
        if replay.returncode:
            raise SystemExit(f"The replay of {file} failed.")
        return time.monotonic() - began, peak


def main(footage):
    passed = []
    for name, max_share in MAX_SHARES.items():
        length = probe(footage / name).duration
        seconds, peak = measure(footage / name)
        print(
            f"{name}: {seconds:.0f} s for {length:.0f} s, {seconds / length:.2f} of its length (at most {max_share}), "
            f"{peak:.1f} GB (at most {MAX_GIGABYTES})"
        )
        passed.append(seconds / length <= max_share and peak <= MAX_GIGABYTES)
    return all(passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    sys.exit(0 if main(parser.parse_args().footage) else "A target was missed.")
