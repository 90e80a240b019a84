"""The real command and real worker processes, with scripted models that sleep in place of working.

    python -m bench.support.scripted_daemon PACE serve …

PACE multiplies their times. The detector finds what `painted` draws. On SIGUSR1 the daemon logs its threads' names.
"""

import json
import os
import signal
import sys
import threading
import time
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cv2
import numpy as np

from framelore.models.skills import WHOLE, Box, Detection, Parse, Reply
from tests.scripted import word_vectors

SECONDS = {"detector": 0.15, "image_text": 0.15, "appearance": 0.03, "screen_text": 0.5, "vision": 2.0}
"""For one picture, at a pace of 1: about what two cores take."""
RED = (200, 25, 30)
THREADS_MARK = "threads: "


def command(pace):
    return (sys.executable, "-m", "bench.support.scripted_daemon", str(pace))


class SleepingModels:
    def __init__(self, pace, part, _settings):
        self._seconds = pace * SECONDS.get(part, 0)

    def detect(self, image, look=WHOLE):
        time.sleep(self._seconds)
        small = image[::4, ::4]
        left, top, across, down = cv2.boundingRect(cv2.inRange(small, (150, 0, 0), (255, 80, 80)))
        box = np.divide([left, top, left + across, top + down], small.shape[1::-1] * 2)
        box = np.tile(look.region[:2], 2) + box * np.tile(np.subtract(look.region[2:], look.region[:2]), 2)
        return [Detection("person", 0.99, Box(*box.tolist()))] if across > 2 else []

    def labels(self):
        return ["person"]

    def embed_images(self, images):
        time.sleep(self._seconds * len(images))
        return word_vectors([f"a picture {image[..., 0].mean():.0f}" for image in images], 768)

    def embed_phrases(self, phrases):
        return word_vectors(phrases, 768)

    def logit_scale(self):
        return 10.0

    def read_screen(self, _image):
        time.sleep(self._seconds)
        return []

    def describe(self, *_):
        time.sleep(self._seconds)
        return "Someone in red crosses a yard."

    def transcribe(self, *_):
        return []

    def embed_sentences(self, texts):
        return word_vectors(texts, 384)

    def rerank(self, _question, passages):
        return [0.0] * len(passages)

    def read(self, *_):
        return []

    def reason(self, *_):
        return Reply("", 0.0)

    def parse(self, texts):
        return [Parse(text, (), ()) for text in texts]


def painted(out, seconds, visits, visit_seconds, size=(640, 360), fps=10):
    """A yard that a red figure crosses from each of those times."""
    import av

    random = np.random.default_rng(0)
    yard = cv2.resize(np.repeat(random.integers(70, 230, (9, 16, 1), np.uint8), 3, axis=2), size)
    with av.open(out, "w") as container:
        options = {"preset": "superfast", "tune": "zerolatency", "g": str(2 * fps), "sc_threshold": "0"}
        video = container.add_stream("libx264", fps, options, width=size[0], height=size[1])
        for number in range(round(seconds * fps)):
            image = yard.copy()
            for share in ((number / fps - visit) / visit_seconds for visit in visits):
                if 0 <= share < 1:
                    left = round(share * 0.88 * size[0])
                    image[size[1] // 4 : size[1] * 3 // 4, left : left + round(0.12 * size[0])] = RED
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(video.encode())
    return out


def _name_threads(*_):
    print(THREADS_MARK + json.dumps({one.native_id: one.name for one in threading.enumerate()}), flush=True)


def main(pace, *arguments):
    from framelore.daemon.cli import parser
    from framelore.models.workers.pool import LocalWorkers

    signal.signal(signal.SIGUSR1, _name_threads)
    # Scripted vectors must not get into the real models' cache.
    with (
        TemporaryDirectory() as cache,
        patch.dict(os.environ, FRAMELORE_MODELS__CACHE=cache),
        patch(
            "framelore.daemon.service.LocalWorkers", partial(LocalWorkers, loader=partial(SleepingModels, float(pace)))
        ),
    ):
        return parser.main(arguments)


if __name__ == "__main__":
    # The workers must find SleepingModels under the module's own name.
    from bench.support.scripted_daemon import main

    sys.exit(main(*sys.argv[1:]))
