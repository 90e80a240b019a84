"""What has expired is no proof of an absence. The parser is scripted too."""

import pytest

from framelore.memory.retention.expiry import expire_frames
from tests.daemon.page.rig import parse
from tests.ingest.buffer.test_recorder import Camera
from tests.ingest.films import H264, START, ffmpeg
from tests.query.studio import STREAM, open_studio

KITE = "Was there a kite?"


@pytest.fixture
async def studio(tmp_path):
    async with open_studio(tmp_path, None) as opened:
        opened.script["parse"] = lambda texts: [parse(text) for text in texts]
        yield opened


async def test_a_count_of_sightings_needs_no_key_frames(studio):
    await studio.show(*[("lawn", 30)] * 4)
    await studio.visit(10, "dog")
    await expire_frames(studio.store, STREAM, START, START + 60)
    assert (await studio.ask("How many times was there a dog?")).answer == "One dog, at 0:10."


async def test_an_answer_from_the_clip_buffer_is_unknown_with_a_gap_once_the_clip_has_expired(studio, tmp_path):
    lawn, kite = studio.shade("lawn"), studio.shade("kite")
    source = f"nullsrc=s=64x64:r=5:d=40,format=gray,geq='if(between(T,16,24),{kite},{lawn})'"
    ffmpeg("-f", "lavfi", "-i", source, *H264, tmp_path / "yard.mp4")
    camera = Camera(tmp_path)
    studio.footage = camera.send(tmp_path / "yard.mp4")
    await studio.show(("lawn", 40))
    await expire_frames(studio.store, STREAM, START, START + 40)

    held = await studio.ask(KITE)
    studio.footage.segment_index(STREAM).expire((camera.now + 3600,) * 2)
    gone = await studio.ask(KITE)

    assert (held.value, held.gaps, 16 <= held.evidence[0].offset <= 24) == (True, [], True)
    assert (gone.status, gone.value) == ("unknown", None)
    assert [(gap.reason, (gap.end - gap.start).seconds) for gap in gone.gaps] == [("expired", 40)]
