"""Counts by `sweep` in two long recordings spliced from real footage. 60 repeats must be counted to within 5%.

    python -m bench.repeats [FOOTAGE] [--keep DIR]

On the road, 60 cars pass, which the detector has a class for. In the film, a dragon is shown 60 times, which it has
not. Each repeat is mirrored, zoomed and lit at random, among distractors. Some of those are counted too, with no
target. To keep the run short neither recording is captioned, and the film goes without the detector.
"""

import argparse
import asyncio
import json
import subprocess
import sys
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import structlog

from framelore.config.settings import Settings
from framelore.daemon.cli.evaluate import Evaluation, run_evaluation
from framelore.models.workers.pool import LocalWorkers

FOOTAGE = Path(__file__).resolve().parents[2] / "shared" / "footage"
WIDTH, HEIGHT, FPS = 640, 360, 5
REPEATS, TOLERANCE = 60, 0.05

ROAD, ROOM = "camera/car-detection.mp4", "camera/one-by-one-person-detection.mp4"
SINTEL, STEEL = "speech_video/sintel_trailer.mp4", "speech_video/tears_of_steel_battle.webm"
SELFIE = "formats/h264_rotated90_selfie.mp4"
SHOTS = {
    "empty road": (ROAD, 9.5, 13.5), "car up": (ROAD, 4.2, 8.8), "car down": (ROAD, 25, 28.4),
    "two cars": (ROAD, 14.4, 19.6), "empty room": (ROOM, 0, 4),
    "worker": ("camera/worker-zone-detection_preview.mp4", 0.6, 3),
    "shop": ("camera/store-aisle-detection_preview.mp4", 0, 2.4),
    "astronaut": ("speech_video/apollo15_hammer_feather.webm", 2, 5),
    "mountains": (SINTEL, 3, 5), "old man": (SINTEL, 12.6, 13.8), "girl": (SINTEL, 14, 15.6),
    "alley": (SINTEL, 19.4, 21.4), "dragon": (SINTEL, 33, 35),
    "desert": (SINTEL, 37, 40),
    "tower": (STEEL, 7, 9.2), "robot hand": (STEEL, 27, 29), "hall": (STEEL, 42.4, 45),
    "helmet": (SELFIE, 1, 2.4), "hills": (SELFIE, 12.2, 14.4), "pink sky": ("formats/mpeg2_bbb.ts", 1.4, 2.4),
}  # fmt: skip
"""Model-labelled. Each is a file, a start and an end."""
CARS = {"car up": 1, "car down": 1, "two cars": 2}


@dataclass(frozen=True)
class Take:
    shot: str
    seconds: float | None = None
    """The shot is cut to this, or played back and forth to fill it."""
    mirrored: bool = False
    zoom: float = 1
    gain: float = 1


def varied(random, shot, seconds=None):
    return Take(shot, seconds, random.random() < 0.5, random.uniform(1, 1.25), random.uniform(0.8, 1.2))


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


def write_questions(video, questions):
    """Each question is its kind, its text and what is expected."""
    rows = [
        {"id": f"{video.stem}-{number}", "video": video.name, "kind": kind, "question": text, "expect": expect}
        for number, (kind, text, expect) in enumerate(questions, 1)
    ]
    video.with_suffix(".jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return video.with_suffix(".jsonl")


def road(random):
    passes = ["two cars"] * (REPEATS // 6) + ["car up", "car down"] * (REPEATS // 3)
    shots = [*passes, *["worker", "empty room", "astronaut"] * 4]
    takes = []
    for shot in random.sample(shots, len(shots)):
        look = varied(random, shot)
        takes += [Take("empty road", random.uniform(2, 20), look.mirrored, look.zoom, look.gain), look]
    count = sum(CARS.get(take.shot, 0) for take in takes)
    return takes, [
        ("target", "How many times did a car go by?", count),
        ("other", "How many times is an astronaut shown?", 4),
    ]


def film(random):
    """The desert and the sky have the dragon's colours."""
    others = ["desert", "pink sky", "mountains", "girl", "old man", "alley", "tower", "robot hand", "hall"]
    others += ["hills", "astronaut"]
    takes = []
    for _ in range(REPEATS):
        takes += [varied(random, shot, random.uniform(1, 4)) for shot in random.sample(others, random.randint(1, 4))]
        takes.append(varied(random, "dragon", random.uniform(1, 4)))
    counts = Counter(take.shot for take in takes)
    return takes, [
        ("target", "How many times is a dragon shown?", counts["dragon"]),
        ("other", "How many times does the dragon fly?", counts["dragon"]),
        ("other", "How often do we see the desert?", counts["desert"]),
        ("other", "How many times does an astronaut appear?", counts["astronaut"]),
        ("other", "How many times is the alley shown?", counts["alley"]),
        ("other", "How many times is there an old man with a beard?", counts["old man"]),
        ("other", "How many times is a volcano shown?", 0),
    ]


async def measure(footage, folder, workers):
    passed = []
    for script, stages in ((road, {"sightings", "key_frames"}), (film, {"key_frames"})):
        (takes, questions), video = script(Random(0)), folder / f"{script.__name__}.mp4"
        splice(footage, takes, video)
        within = [(kind, text, {"number": [n * (1 - TOLERANCE), n * (1 + TOLERANCE)]}) for kind, text, n in questions]
        asked, traces = Evaluation(write_questions(video, within), folder, method="sweep"), []
        await run_evaluation(asked, Settings(defaults={"stages": stages}), workers, traces.append)
        print(f"{video.stem}: {sum(map(length_of, takes)) / FPS / 60:.0f} minutes in {len(takes)} shots")
        by_text = {trace.question.question: trace for trace in traces}
        for kind, text, count in questions:
            answer = by_text[text].answer
            counted = answer.answer if answer.value is None else answer.value
            print(f"  {kind:6}  {text} {counted} for {count}, in {answer.seconds:.1f} s")
        passed += [trace.right for trace in traces if "target" in trace.kinds]
    return all(passed)


def run(measure, description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path, nargs="?", default=FOOTAGE)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the recordings and their memories here")
    args = parser.parse_args()
    if not args.footage.is_dir():
        parser.error(f"{args.footage}: no such folder")
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    with nullcontext(args.keep) if args.keep else TemporaryDirectory() as folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with LocalWorkers(Settings().models) as workers:
            passed = asyncio.run(measure(args.footage, Path(folder), workers))
    sys.exit(0 if passed else "A target was missed.")


if __name__ == "__main__":
    run(measure, __doc__)
