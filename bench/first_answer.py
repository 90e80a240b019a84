"""The time from a fresh clone to the first answer of `make demo`, beside an earlier commit, and the models' disk.

    python -m bench.first_answer [--beside e599736] [--pin 'av<19']

The targets: at most half of that commit's time, and under 6 GB of models when the demo ends. Each clone starts with
empty caches, so this downloads over 20 GB. It measures what is committed. 0.1.0 opens no video without that pin.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from bench.support.meter import cpu_seconds
from bench.support.rig import report
from tests.needs import ROOT

MAX_SHARE, MAX_GIGABYTES = 0.5, 6
INHERITED = ("PYTHONPATH", "PYTHONPYCACHEPREFIX", "VIRTUAL_ENV", "HF_HOME", "HF_HUB_CACHE", "FRAMELORE_")
"""The starts of the variables that would lead a clone to this tree, or to its caches."""


@dataclass(frozen=True)
class Demo:
    wall: float
    cpu: float
    """Both in seconds, until the first answer."""
    models: float = 0
    libraries: float = 0
    """Both in gigabytes, at the end."""


def fresh_environment(cache):
    kept = {key: value for key, value in os.environ.items() if not key.startswith(INHERITED)}
    path = [folder for folder in os.get_exec_path() if folder != str(Path(sys.prefix, "bin"))]
    caches = {"XDG_CACHE_HOME": cache, "PIP_CACHE_DIR": cache / "pip", "UV_CACHE_DIR": cache / "uv"}
    return kept | caches | {"PATH": os.pathsep.join(path)}


def gigabytes(*folders):
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file() and not file.is_symlink())
    return sum(file.stat().st_size for file in files) / 1e9


def measure(commit, pins=(), whole=True):
    """Unless `whole`, the demo is ended at its first answer."""
    with TemporaryDirectory() as scratch:
        clone, cache, first = Path(scratch, "clone"), Path(scratch, "cache"), None
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
        subprocess.run(["git", "-C", clone, "checkout", "--quiet", "--detach", commit], check=True)
        with (clone / "constraints.txt").open("a") as constraints:
            constraints.writelines(f"{pin}\n" for pin in pins)
        began, output = time.monotonic(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with psutil.Popen(["make", "demo"], cwd=clone, env=fresh_environment(cache), **output) as make:
            for line in make.stdout:
                spent = time.monotonic() - began, cpu_seconds(make)
                print("{:5.0f} s {:5.0f} CPU s ".format(*spent), line, end="", file=sys.stderr, flush=True)
                if line.startswith("A: ") and not first:
                    first = spent
                    print(f"{commit}: the first answer after {first[0]:.0f} s and {first[1]:.0f} CPU s", flush=True)
                    if not whole:
                        for process in make.children(recursive=True):
                            with suppress(psutil.NoSuchProcess):
                                process.kill()
                        return Demo(*first)
        if make.returncode or not first:
            raise SystemExit(f"{commit}: the demo failed.")
        demo = Demo(*first, gigabytes(cache / "framelore", cache / "huggingface"), gigabytes(clone / ".venv"))
        print(f"{commit}: {demo.models:.1f} GB of models and {demo.libraries:.1f} GB of libraries", flush=True)
        return demo


def judge(before, now):
    share = now.wall / before.wall
    print(f"{share:.2f} of the time (at most {MAX_SHARE}), and {now.cpu / before.cpu:.2f} of the CPU")
    missed = {
        f"the first answer takes {share:.2f} of the time": share > MAX_SHARE,
        f"the models take {now.models:.1f} GB": now.models >= MAX_GIGABYTES,
    }
    return list(filter(missed.get, missed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--beside", default="e599736", metavar="COMMIT")
    parser.add_argument("--pin", nargs="*", default=["av<19"], metavar="REQUIREMENT", help="for that commit")
    args = parser.parse_args()
    report(judge(measure(args.beside, args.pin, whole=False), measure("HEAD")))
