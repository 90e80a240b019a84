"""Speech latency: from the end of a spoken sentence to the right answer about it, in a real daemon.

    python -m bench.live_speech FOOTAGE [--sound-only]

Ten read sentences play live over a camera's picture, with the default stages. From the instant that each ends, two
questions are asked until they are answered rightly: whether anyone said one of its last words, and an open one about
those. A wrong open answer that is given twice counts as never. The target for each kind: all ten right, at a median of
at most 4 s. It takes under three minutes.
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
from faster_whisper.vad import VadOptions, get_speech_timestamps

from framelore.models.skills import SAMPLE_RATE
from tests.needs import free_port
from tests.sound import read_sound

MAX_MEDIAN_SECONDS = 4
LEAD_IN_SECONDS = 20
"""Of silence, while the daemon loads its models."""
PAUSE_SECONDS = 2
GIVE_UP_SECONDS = 15
ASK_AGAIN_SECONDS = 0.2
QUESTIONS = [
    ("By how much could styles in the west lag behind?", "30", "30"),
    ("Nouns begin with a capital letter even where?", "middle", "sentence"),
    ("Who recorded a glowing account?", "byron", "Byron"),
    ("What does the color of the cabbage juice depend on?", "chemical", "chemical"),
    ("Why don't many people think about them as dinosaurs?", "fly", "fly"),
    ("Why was the patient separated from others?", "prevent", "infection"),
    ("Where were no damages reported?", "nation", "nation"),
    ("What are the two pools of genetic variation?", "hidden", "expressed"),
    ("What is the aspect ratio said to be?", "3", "said to be"),
    ("They are easier to reach than what?", "modern", "modern times"),
]
"""Model-written: for each of the English FLEURS clips, a question, a word that its answer must hold, and late words."""


def make_stream(footage, path, sound_only):
    """Return when each sentence ends."""
    sound, ends = np.zeros(LEAD_IN_SECONDS * SAMPLE_RATE, np.float32), []
    for file in sorted((footage / "audio/fleurs").glob("fleurs-en-*.ogg")):
        clip = read_sound(file)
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


async def delay_of_words(http, end, words):
    await asyncio.sleep(end - time.time())
    while time.time() - end < GIVE_UP_SECONDS:
        answer = (
            await http.post("/api/ask", json={"question": f'Did anyone say "{words}"?', "since": iso(end - 3)})
        ).json()
        if answer["value"] is True:
            print(f"{(seconds := time.time() - end):4.1f} s: {words}", flush=True)
            return seconds
        await asyncio.sleep(ASK_AGAIN_SECONDS)
    print(f" never: {words}", flush=True)
    return inf


def iso(moment):
    return datetime.fromtimestamp(moment).astimezone().isoformat()


async def ask_all(port, ends):
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=120) as http:
        start = await stream_start(http)
        due = [(start + end, *asked) for end, asked in zip(ends, QUESTIONS, strict=True)]
        return await asyncio.gather(
            asyncio.gather(*(delay_of_words(http, end, words) for end, _, _, words in due)),
            asyncio.gather(*(delay(http, end, question, word) for end, question, word, _ in due)),
        )


def main(footage, sound_only):
    with TemporaryDirectory() as folder:
        file, port = Path(folder) / "talk.mp4", free_port()
        ends = make_stream(footage, file, sound_only)
        command = [Path(sys.executable).with_name("framelore"), "serve", file, "--port", str(port)]
        with subprocess.Popen([*command, "--data", Path(folder) / "data"]) as daemon:
            try:
                said, asked = asyncio.run(ask_all(port, ends))
            finally:
                daemon.terminate()
    for kind, delays in (("was it said", said), ("open question", asked)):
        print(f"{kind}: median {median(delays):.1f} s; {sum(one < inf for one in delays)} of {len(delays)} right")
    return all(median(delays) <= MAX_MEDIAN_SECONDS and max(delays) < inf for delays in (said, asked))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--sound-only", action="store_true")
    sys.exit(0 if main(**vars(parser.parse_args())) else "A target was missed.")
