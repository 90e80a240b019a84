"""Records for tests of storage, search, scenes and captions."""

import numpy as np

from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Coverage, KeyFrame, Picture, ScreenText, Utterance, record_id
from framelore.models.skills import Word
from tests.scripted import word_vectors


def said(start, text, stream="door", source="speech", language="en", pace=0.5):
    words = tuple(Word(f" {word}", start + n * pace, start + (n + 1) * pace) for n, word in enumerate(text.split()))
    return Utterance(
        id=record_id(Utterance, stream, start, source),
        stream=stream,
        start=start,
        end=words[-1].end,
        text=text,
        vector=word_vectors([text])[0],
        words=words,
        language=language,
        source=source,
    )


def shown(start, end, text, stream="door"):
    key, vector = record_id(ScreenText, stream, start), word_vectors([text])[0]
    return ScreenText(id=key, stream=stream, start=start, end=end, text=text, vector=vector, lines=())


def watched(start, end, gap=None, sense="sight", stream="door", live=False):
    key = record_id(Coverage, stream, start, f"{sense}-{gap}")
    return Coverage(id=key, stream=stream, start=start, end=end, sense=sense, gap=gap, live=live)


def plain_image(shade):
    return np.full((16, 16, 3), shade, np.uint8)


def key_frame(time, reason, shade=0, stream="door"):
    """With its picture. Shades are degrees round a circle of vectors."""
    picture = Picture(
        id=record_id(Picture, stream, time), stream=stream, start=time, end=time, jpeg=to_jpeg(plain_image(shade))
    )
    frame = KeyFrame(
        id=record_id(KeyFrame, stream, time),
        stream=stream,
        start=time,
        end=time,
        vector=shade_vector(shade),
        reason=reason,
        picture=picture.id,
    )
    return [frame, picture]


def shade_vector(shade):
    return np.array([np.cos(np.radians(float(shade))), np.sin(np.radians(float(shade)))], np.float32)
