"""What one call of each model costs here, in CPU seconds, which a daemon that runs meanwhile changes little."""

import time
from collections.abc import Callable
from importlib import import_module
from typing import Any, Literal

import numpy as np

from framelore.ingest.background.model import Background
from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.types.media import Frame
from framelore.models import skills
from framelore.models.runtime.calibration import dead_leaves
from framelore.models.runtime.process import WorkerProcess
from framelore.models.skills import SAMPLE_RATE, Image, Skill

Work = Skill | Literal["frame"]
"""A model's call, or what the daemon itself does with a frame."""

CALL_SECONDS = 300
TRIAL_FRAMES = 20
CAPTION_TOKENS = 16
SOUND_SECONDS = 20

TRIALS: dict[Skill, Callable[[Image], tuple[Any, ...]]] = {
    "detector": lambda picture: (skills.Detector.detect, picture),
    "image_text": lambda picture: (skills.ImageEmbedder.embed_images, [picture]),
    "appearance": lambda picture: (skills.ImageEmbedder.embed_images, [picture]),
    "vision": lambda picture: (skills.VisionModel.describe, [picture], "Describe this at length.", CAPTION_TOKENS),
    "speech": lambda _: (skills.Transcriber.transcribe, np.zeros(SOUND_SECONDS * SAMPLE_RATE, np.float32), (), ()),
}
"""A method and its arguments."""


def time_call(worker: WorkerProcess, skill: Skill) -> float:
    """Of the second call, since a runtime does part of its loading in the first. The worker holds the model."""
    worker.load("clock", import_module, ("time",))
    readings = []
    for picture in _pictures():
        method, *arguments = TRIALS[skill](picture)
        worker.call(skill, method.__name__, tuple(arguments), CALL_SECONDS)
        readings.append(worker.call("clock", "process_time", (), CALL_SECONDS))
    return float(readings[1] - readings[0])


def time_frame() -> float:
    """Of motion detection, for a frame in which something crosses the view."""
    (view, thing), background = _pictures(), Background()
    began = time.process_time()
    for number in range(TRIAL_FRAMES):
        frame = Frame(number / 5, view.copy())
        frame.image[100:260, 10 * number : 10 * number + 80] = thing[:160, :80]
        Thumbnail.at(frame)
        background.subtract(frame, cut=False)
        background.learn(frame, [])
    return (time.process_time() - began) / TRIAL_FRAMES


def _pictures() -> list[Image]:
    """Two, of 640×360."""
    return [np.tile(picture, (1, 2, 1))[:360, :640].copy() for picture in dead_leaves(2)]
