"""Channels that differ, in the transcriber's made-up language."""

import numpy as np
import pytest

from framelore.config.streams import StreamSettings
from framelore.ingest.speech import transcriber
from framelore.ingest.speech.multichannel import MultichannelTranscriber
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.media import Sound
from framelore.ingest.types.observations import Retraction
from framelore.memory.retention.redaction import Redaction
from tests.ingest.speech.test_transcriber import START, ToneVoice, quiet, read_tones, say
from tests.scripted import scripted_models


@pytest.mark.parametrize("peeks", [False, True])
@pytest.mark.parametrize(
    ("left", "right", "told"),
    [
        ((1, 2, 3), (4, 5, 6), ["w1 w2 w3", "w4 w5 w6"]),
        ((), (4, 5), ["w4 w5"]),
        ((1, 2, 3), (1, 2, 7), ["w1 w2 w3"]),
        ((1, 2), (1, 2, 3, 4, 5), ["w1 w2 w3 w4 w5"]),
    ],
)
async def test_what_each_channel_says_is_told_once(monkeypatch, left, right, told, peeks):
    monkeypatch.setattr(transcriber, "Silero", ToneVoice)
    hearing, records = MultichannelTranscriber("door", StreamSettings(), scripted_models(transcribe=read_tones)), []
    left, right = (np.concatenate([quiet(1), *map(say, words), quiet(5)])[:80_000] for words in (left, right))
    whole = Sound(START, left, {1: right})
    for first in range(0, 80_000, 8000):
        records += await hearing.hear(whole.cut(first, first + 8000))
        records += await hearing.peek() if peeks else []
    newest = {record.id: record for record in [*records, *await hearing.finish()]}
    stored = [record for record in newest.values() if not isinstance(record, Retraction)]
    assert sorted(record.text for record in stored) == told
    assert all(record.final for record in stored)


def test_what_was_forgotten_is_muted_on_every_channel():
    muted = Redaction(hearing=IntervalSet([(START, START + 0.5)])).muted(Sound(START, say(1, 2), {1: say(3, 4)}))
    assert [read_tones(samples)[0].words[0].text for samples in (muted.samples, muted.apart[1])] == [" w2", " w4"]
