"""Pictures for a scripted memory, a model that follows a script, and what it was shown."""

import json

import numpy as np

from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Crop, KeyFrame, Picture, record_id
from tests.query.street import MIDDLE, START, watched
from tests.scripted import ScriptedServed, ScriptedWorkers, word_vectors

BOTH = ("sight", "hearing")
GIVE_UP = {"answer": "I can't tell.", "confidence": 1}


def workers():
    return ScriptedWorkers(
        embed_phrases=word_vectors, logit_scale=lambda: 100.0, rerank=lambda _, passages: [1.0] * len(passages)
    )


def picture(key, start, grey, stream="cam"):
    jpeg = to_jpeg(np.full((96, 128, 3), grey, np.uint8))
    return Picture(id=key, stream=stream, start=START + start, end=START + start, jpeg=jpeg)


def filmed(start, end, step=5, stream="cam", grey=lambda time: 200, **fields):
    """Watched and heard, with a key frame every `step` seconds."""
    records = [one for one in watched(start, end, stream, BOTH, **fields) if not isinstance(one, KeyFrame)]
    for time in range(start, end, step):
        key, when = f"picture.{stream}.{time}", {"start": START + time, "end": START + min(time + step, end)}
        frame = KeyFrame(
            id=record_id(KeyFrame, stream, START + time), stream=stream, reason="drift", picture=key,
            vector=word_vectors([f"frame {time}"])[0], **when,
        )  # fmt: skip
        records += [frame, picture(key, time, grey(time), stream)]
    return records


def cropped(records, grey=200):
    """What `seen` gives, with a crop."""
    one = records[0]
    key, when = f"picture.{one.id}", {"stream": one.stream, "start": one.start, "end": one.start}
    crop = Crop(id=f"crop.{one.id}", sighting=one.id, box=MIDDLE, picture=key, **when)
    return [*records, crop, picture(key, one.start - START, grey, one.stream)]


def calling(tool, **arguments):
    return {"calls": [{"tool": tool, "arguments": arguments}]}


def model(*turns, **limits):
    """Gives the turns in order, and the last from then on. A turn may be a function of the prompt."""

    def reply(role, prompt, schema):
        turn = turns[min(len(served.prompts), len(turns)) - 1]
        return {"seen": "", "answer": "", "confidence": 1} | (turn(prompt) if callable(turn) else turn)

    served = ScriptedServed(reply, **limits)
    return served


def lines(prompt):
    """All of its text, each line of which must be JSON."""
    return [json.loads(line) for part in prompt.material if isinstance(part, str) for line in part.splitlines()]


def images(prompt):
    return [part for part in prompt.material if not isinstance(part, str)]


def id_of(prompt, words):
    return next(line["id"] for line in lines(prompt) if words in line.get("text", ""))
