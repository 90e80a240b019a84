"""Counts what repeats in a long recording spliced from real footage: 60 cars that pass, and the shots between them.

    python -m bench.repeats [FOOTAGE] [--keep DIR]

Each pass is mirrored, zoomed and lit at random, among distractors. To keep the run short, nothing is captioned.
The targets: no count is off by over 5%, and what the detector tracks is counted. With no model server, the manual
promises "unknown" for anything else.
"""

import argparse
import asyncio
import json
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import structlog

from bench.support.rig import report
from framelore.config.settings import Settings
from framelore.daemon.cli.evaluate import Evaluation, run_evaluation
from framelore.models.workers.pool import LocalWorkers
from tests.needs import FOOTAGE

WIDTH, HEIGHT, FPS = 640, 360, 5
REPEATS, TOLERANCE = 60, 0.05

ROAD, ROOM = "camera/car-detection.mp4", "camera/one-by-one-person-detection.mp4"
SHOTS = {
    "empty road": (ROAD, 9.5, 13.5), "car up": (ROAD, 4.2, 8.8), "car down": (ROAD, 25, 28.4),
    "two cars": (ROAD, 14.4, 19.6), "empty room": (ROOM, 0, 4),
    "worker": ("camera/worker-zone-detection_preview.mp4", 0.6, 3),
    "astronaut": ("speech_video/apollo15_hammer_feather.webm", 2, 5),
}  # fmt: skip
"""Model-labelled. Each is a file, a start and an end."""
TRACKED = {
    "How many times did a car go by?": {"car up": 1, "car down": 1, "two cars": 2},
    "How many times did a dog go by?": {},
}
UNTRACKED = {
    "How many times is an astronaut shown?": {"astronaut": 1},
    "How often do we see the empty room?": {"empty room": 1},
    "How many times is a volcano shown?": {},
}
"""Each question has what a shot adds to its count."""


@dataclass(frozen=True)
class Take:
    shot: str
    seconds: float | None = None
    """The shot is cut to this, or played back and forth to fill it."""
    mirrored: bool = False
    zoom: float = 1
    gain: float = 1


def varied(random, shot):
    return Take(shot, None, random.random() < 0.5, random.uniform(1, 1.25), random.uniform(0.8, 1.2))


@cache
def frames_of(footage, shot):
    name, start, end = SHOTS[shot]
    filters = f"trim={start}:{end},setpts=PTS-STARTPTS,fps={FPS},scale={WIDTH}:{HEIGHT}"
    command = ["ffmpeg", "-v", "error", "-i", footage / name, "-vf", filters, "-pix_fmt", "rgb24", "-f", "rawvideo"]
    raw = subprocess.run([*command, "-"], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout
    return np.frombuffer(raw, np.uint8).reshape(-1, HEIGHT, WIDTH, 3)


def length_of(take):
    """In frames."""
    return round(FPS * (take.seconds or SHOTS[take.shot][2] - SHOTS[take.shot][1]))


def splice(footage, takes, path):
    """Write the recording, unless it is there."""
    if path.exists():
        return
    draft = path.with_name(f"draft-{path.name}")
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{WIDTH}x{HEIGHT}", "-r", str(FPS), "-i", "-"]
    codec = ["-preset", "ultrafast", "-g", "25", "-pix_fmt", "yuv420p"]
    with subprocess.Popen(["ffmpeg", "-v", "error", "-y", *source, *codec, draft], stdin=subprocess.PIPE) as ffmpeg:
        for take in takes:
            top, left = (round(side * (1 - 1 / take.zoom) / 2) for side in (HEIGHT, WIDTH))
            inner = frames_of(footage, take.shot)[:, top : HEIGHT - top, left : WIDTH - left]
            frames = [cv2.convertScaleAbs(cv2.resize(frame, (WIDTH, HEIGHT)), alpha=take.gain) for frame in inner]
            frames = [cv2.flip(frame, 1) if take.mirrored else frame for frame in frames]
            frames += frames[::-1]
            for index in range(length_of(take)):
                ffmpeg.stdin.write(frames[index % len(frames)].tobytes())
    if ffmpeg.returncode:
        raise SystemExit(f"ffmpeg could not write {path}.")
    draft.replace(path)


def road(random):
    passes = ["two cars"] * (REPEATS // 6) + ["car up", "car down"] * (REPEATS // 3)
    shots = [*passes, *["worker", "empty room", "astronaut"] * 4]
    takes = []
    for shot in random.sample(shots, len(shots)):
        look = varied(random, shot)
        takes += [Take("empty road", random.uniform(2, 20), look.mirrored, look.zoom, look.gain), look]
    return takes


async def measure(footage, folder, workers):
    takes, video, file = road(Random(0)), folder / "road.mp4", folder / "road.jsonl"
    splice(footage, takes, video)
    counts = {text: sum(adds.get(take.shot, 0) for take in takes) for text, adds in (TRACKED | UNTRACKED).items()}
    with file.open("w") as rows:
        for text, count in counts.items():
            expect = {"number": [count * (1 - TOLERANCE), count * (1 + TOLERANCE)]}
            print(json.dumps({"id": text, "video": video.name, "question": text, "expect": expect}), file=rows)
    settings, traces, misses = Settings(defaults={"stages": {"sightings", "key_frames"}}), [], []
    await run_evaluation(Evaluation(file, folder), settings, workers, traces.append)
    print(f"{sum(map(length_of, takes)) / FPS / 60:.0f} minutes in {len(takes)} shots")
    by_text = {trace.question.question: trace for trace in traces}
    for text, count in counts.items():
        answer = by_text[text].answer
        print(f"{text} True: {count}. {answer.status}: {answer.answer} ({answer.seconds:.1f} s)")
        if not (by_text[text].right or (answer.status == "unknown" and text in UNTRACKED)):
            misses.append(f"{text} {answer.status}, with {answer.value} for {count}")
    return misses


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path, nargs="?", default=FOOTAGE)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the recording and its memory here")
    args = parser.parse_args()
    if not args.footage.is_dir():
        parser.error(f"{args.footage}: no such folder")
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    with nullcontext(args.keep) if args.keep else TemporaryDirectory() as folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with LocalWorkers(Settings().models) as workers:
            misses = asyncio.run(measure(args.footage, Path(folder), workers))
    report(misses)


if __name__ == "__main__":
    main()
