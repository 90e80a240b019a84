"""Episode boundaries against known changes of topic, as F1 within 5 s.

    python -m bench.episodes [FOOTAGE] [--talks N]

Twenty talks are fed in as text or, with FOOTAGE, some go through `framelore replay`: one synthetic voice goes from talk
to talk with no pause, over real pictures that cut in the middle of each talk and never between two.
It needs espeak-ng and ffmpeg.
"""

import argparse
import asyncio
import io
import subprocess
import sys
import wave
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import structlog

from bench.support.talks import read_talks, remember
from framelore.config.settings import Settings
from framelore.memory.store.store import Store
from framelore.memory.types.records import Episode
from framelore.memory.types.window import Window

MIN_F1 = 0.8
TOLERANCE_SECONDS = 5
SENTENCES = (8, 11, 7, 10, 9)
"""How much of each talk is spoken, in turn, so that the boundaries keep no line."""
RATE = 22_050
SENTENCE_GAP_SECONDS = 0.25
PICTURES = [
    ("camera/one-by-one-person-detection.mp4", 12),
    ("speech_video/nasa_webb_cleanroom.mp4", 4),
    ("camera/car-detection.mp4", 16),
    ("speech_video/sintel_trailer.mp4", 20),
    ("speech_video/apollo15_hammer_feather.webm", 20),
]


def report(name, found, true):
    """Talks last far longer than the tolerance, so no boundary can match two."""
    hits = sum(any(abs(time - boundary) <= TOLERANCE_SECONDS for time in found) for boundary in true)
    f1 = 2 * hits / (len(found) + len(true))
    print(f"{name}: {len(true)} boundaries, {hits} found, {len(found) - hits} false, F1 {f1:.2f} (at least {MIN_F1})")
    print(f"  true {[round(time) for time in true]}\n  found {[round(time) for time in found]}", file=sys.stderr)
    return f1 >= MIN_F1


async def boundaries(store):
    [extent] = (await store.extents()).values()
    return [episode.start - extent.start for episode in (await store.read(Episode, Window()))[1:]]


async def from_text(folder):
    async with Store(folder / "text", Settings()) as store:
        starts = await remember(read_talks(), store)
        return report("text", await boundaries(store), starts[1:])


def speak(sentence):
    """Every sentence is followed by the same short gap, also at the end of a talk."""
    command = ["espeak-ng", "-v", "en-us", "-s", "160", "--stdout"]
    spoken = subprocess.run(command, input=sentence.encode(), capture_output=True, check=True).stdout
    with wave.open(io.BytesIO(spoken)) as file:
        samples = np.trim_zeros(np.frombuffer(file.readframes(len(spoken)), np.int16))
    return np.pad(samples, (0, int(SENTENCE_GAP_SECONDS * RATE)))


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *map(str, arguments)], check=True)


def splice(talks, footage, folder):
    """Writes spliced.mp4, and returns when each talk begins."""
    parts = [
        np.concatenate([speak(sentence) for sentence in talk.sentences[: SENTENCES[index % len(SENTENCES)]]])
        for index, talk in enumerate(talks)
    ]
    np.concatenate(parts).tofile(folder / "voice.raw")
    edges = np.cumsum([0, *map(len, parts)]) / RATE
    for index, (name, second) in enumerate(PICTURES):
        ffmpeg("-ss", second, "-i", footage / name, "-frames:v", 1, "-vf", "scale=480:270", folder / f"{index}.png")
    shots = np.diff([0, *(edges[:-1] + edges[1:]) / 2, edges[-1]])
    listed = [f"file {index % len(PICTURES)}.png\nduration {seconds}\n" for index, seconds in enumerate(shots)]
    # FFmpeg ignores the last entry's duration.
    (folder / "shots.txt").write_text("".join([*listed, listed[-1]]))
    inputs = ["-f", "concat", "-i", folder / "shots.txt", "-f", "s16le", "-ar", RATE, "-i", folder / "voice.raw"]
    ffmpeg(*inputs, "-vf", "fps=2,format=yuv420p", "-preset", "ultrafast", "-t", edges[-1], folder / "spliced.mp4")
    return list(edges[:-1])


async def from_replay(talks, footage, folder):
    starts = splice(talks, footage, folder)
    command = [Path(sys.executable).with_name("framelore"), "replay", folder / "spliced.mp4", "--data", folder / "data"]
    subprocess.run(command, stdout=sys.stderr, check=True)
    async with Store(folder / "data", Settings()) as store:
        return report("replay", await boundaries(store), starts[1:])


async def main(arguments):
    with TemporaryDirectory() as folder:
        if arguments.footage:
            return await from_replay(read_talks()[: arguments.talks], arguments.footage, Path(folder))
        return await from_text(Path(folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, nargs="?")
    parser.add_argument("--talks", type=int, default=8, help="how many are spoken")
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    sys.exit(0 if asyncio.run(main(parser.parse_args())) else 1)
