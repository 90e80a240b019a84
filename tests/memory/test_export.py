import json

import pysubs2
import pytest

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.memory.export import PAGE_SECONDS, export
from framelore.memory.store.store import Store
from framelore.memory.types.records import Edge
from framelore.memory.types.window import Window
from tests.memory.stored import key_frame, said, watched
from tests.memory.story import STREAM, happened

START = 1_800_000_000


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        await store.put([watched(START, START + 3 * PAGE_SECONDS)])
        yield store


async def exported(store, format, **window):
    return "".join([piece async for piece in export(store, Window(**window), format)])


@pytest.mark.parametrize("format", ["srt", "vtt"])
async def test_a_transcript_opens_as_subtitles_of_readable_length(store, format):
    speech = " ".join(f"word{n}" for n in range(40))
    await store.put([said(START + 1.25, "Grüß Gott"), said(START + 3700, speech)])
    first, *rest = pysubs2.SSAFile.from_string(await exported(store, format), format)
    assert (first.start, first.end, first.plaintext) == (1250, 2250, "Grüß Gott")
    assert " ".join(cue.plaintext for cue in rest).split() == speech.split()
    assert rest[0].start == 3_700_000
    assert all(cue.duration <= 7000 and len(cue.plaintext.splitlines()) <= 2 for cue in rest)


async def test_a_full_cue_ends_with_a_sentence(store):
    sentences = ["Good morning and welcome to the launch site.", "The rocket carries a weather satellite."]
    await store.put([said(START, " ".join(sentences), pace=0.3)])
    cues = pysubs2.SSAFile.from_string(await exported(store, "srt"))
    assert [" ".join(cue.plaintext.split()) for cue in cues] == sentences


async def test_words_stay_text_and_times_count_from_since(store):
    await store.put([said(START + 10, "early <b> & --> late")])
    assert await exported(store, "vtt", since=START + 10.6) == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:01.900\n&lt;b&gt; &amp; --&gt; late\n\n"
    )
    assert (await exported(store, "srt")).count("-->") == 1


async def test_a_transcript_is_of_one_stream(store):
    await store.put([watched(0, 5, stream="radio"), said(1, "news", stream="radio")])
    with pytest.raises(InputError, match="door, radio"):
        await exported(store, "srt")
    assert await exported(store, "srt", streams=("radio",)) == "1\n00:00:01,000 --> 00:00:01,500\nnews\n\n"


async def test_json_lines_hold_each_record_once_with_no_vector_or_picture(store):
    edge = START - START % PAGE_SECONDS + PAGE_SECONDS
    link = {"family": "action", "subject": "dog", "relation": "bark", "object": None, "origin": "speech"}
    records = [
        said(edge - 1, "across the page's edge"),
        said(edge, "on it"),
        Edge(id="edge.1", stream="door", start=START, end=START, known_at=START, **link),
    ]
    await store.put([*records, *key_frame(START, "first")])
    rows = [json.loads(line) for line in (await exported(store, "jsonl")).splitlines()]
    assert [row["kind"] for row in rows] == ["coverage", "utterance", "utterance", "keyframe", "edge"]
    assert rows[2]["words"][0] == {"text": " on", "start": edge, "end": edge + 0.5, "probability": 1.0}
    assert (rows[4]["time"], rows[4]["relation"]) == ("2027-01-15T08:00:00.000Z", "bark")
    assert not any({"vector", "jpeg"} & row.keys() for row in rows)


async def test_activity_is_a_kind_of_line_and_says_what_happened_beside_that(store):
    await store.put(happened("left", 0, 5, "bag"))
    [row] = [json.loads(line) for line in (await exported(store, "jsonl", streams=(STREAM,))).splitlines()]
    assert (row["kind"], row["activity"], row["name"], row["text"]) == ("activity", "left", "bag", "a bag was left")
