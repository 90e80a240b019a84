"""How soon spoken words can be asked about: from the end of a sentence to the right answer, in a real daemon.

    python -m bench.live_speech FOOTAGE [--sound-only]

Ten read sentences play live over a camera's picture, with the default stages. From the instant that each ends, a
question about its last words is asked until the answer holds them. A wrong answer that is given twice counts as never.
It takes under three minutes.
"""

import argparse
import asyncio
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime
from math import inf
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from faster_whisper import decode_audio
from faster_whisper.vad import VadOptions, get_speech_timestamps

from framelore.models.skills import SAMPLE_RATE
from tests.needs import free_port

MAX_MEDIAN_SECONDS = 4
LEAD_IN_SECONDS = 20
"""Of silence, while the daemon loads its models."""
PAUSE_SECONDS = 2
GIVE_UP_SECONDS = 15
ASK_AGAIN_SECONDS = 0.2
QUESTIONS = [
    ("By how much could styles in the west lag behind?", "30"),
    ("Nouns begin with a capital letter even where?", "middle"),
    ("Who recorded a glowing account?", "byron"),
    ("What does the color of the cabbage juice depend on?", "chemical"),
    ("Why don't many people think about them as dinosaurs?", "fly"),
    ("Why was the patient separated from others?", "prevent"),
    ("Where were no damages reported?", "nation"),
    ("What are the two pools of genetic variation?", "hidden"),
    ("What is the aspect ratio said to be?", "3"),
    ("They are easier to reach than what?", "modern"),
]
"""Model-written: for each of the English FLEURS clips, a question and a word that its answer must hold."""


def make_stream(footage, path, sound_only):
    """Return when each sentence ends."""
    sound, ends = np.zeros(LEAD_IN_SECONDS * SAMPLE_RATE, np.float32), []
    for file in sorted((footage / "audio/fleurs").glob("fleurs-en-*.ogg")):
        clip = decode_audio(str(file))
        # Some are recorded so low that the voice detector would lose their last words.
        clip *= 0.5 / np.abs(clip).max()
        spoken = get_speech_timestamps(clip, VadOptions(speech_pad_ms=0))
        ends.append((len(sound) + spoken[-1]["end"]) / SAMPLE_RATE)
        sound = np.concatenate([sound, clip, np.zeros(PAUSE_SECONDS * SAMPLE_RATE, np.float32)])
    sound = np.pad(sound, (0, GIVE_UP_SECONDS * SAMPLE_RATE))
    camera = footage / "camera/one-by-one-person-detection.mp4"
    picture = [] if sound_only else ["-stream_loop", "1", "-i", camera, "-map", "0:a", "-map", "1:v", "-c:v", "copy"]
    voice = ["-f", "f32le", "-ar", str(SAMPLE_RATE), "-i", "-"]
    command = ["ffmpeg", "-v", "error", *voice, *picture, "-t", str(len(sound) / SAMPLE_RATE), path]
    subprocess.run(command, input=sound.tobytes(), check=True)
    return ends


async def stream_start(http):
    async with asyncio.timeout(LEAD_IN_SECONDS * 3):
        while True:
            with suppress(httpx.TransportError):
                for stream in (await http.get("/api/streams")).json()["items"]:
                    if stream["start"]:
                        return datetime.fromisoformat(stream["start"]).timestamp()
            await asyncio.sleep(0.5)


async def delay(http, end, question, word):
    await asyncio.sleep(end - time.time())
    tries, last = 0, None
    while time.time() - end < GIVE_UP_SECONDS:
        answer, tries = (await http.post("/api/ask", json={"question": question})).json(), tries + 1
        # The quotation that follows would hold the word even where the answer itself is wrong.
        told = answer["answer"].partition(" Said at ")[0].lower() if answer["status"] == "answered" else None
        if told and word in told:
            print(f"{(seconds := time.time() - end):4.1f} s, try {tries}: {question} {answer['answer']}", flush=True)
            return seconds
        if told and told == last:
            break
        last = told
        await asyncio.sleep(ASK_AGAIN_SECONDS)
    print(f" never: {question} {answer['answer']}", flush=True)
    return inf


async def ask_all(port, ends):
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=120) as http:
        start = await stream_start(http)
        return await asyncio.gather(*(delay(http, start + end, *q) for end, q in zip(ends, QUESTIONS, strict=True)))


def main(footage, sound_only):
    with TemporaryDirectory() as folder:
        file, port = Path(folder) / "talk.mp4", free_port()
        ends = make_stream(footage, file, sound_only)
        command = [Path(sys.executable).with_name("framelore"), "serve", file, "--port", str(port)]
        with subprocess.Popen([*command, "--data", Path(folder) / "data"]) as daemon:
            try:
                delays = asyncio.run(ask_all(port, ends))
            finally:
                daemon.terminate()
    answered = sum(seconds < inf for seconds in delays)
    print(f"median {median(delays):.1f} s (at most {MAX_MEDIAN_SECONDS}); {answered} of {len(delays)} answered rightly")
    return median(delays) <= MAX_MEDIAN_SECONDS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--sound-only", action="store_true")
    sys.exit(0 if main(**vars(parser.parse_args())) else "A target was missed.")
