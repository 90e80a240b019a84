"""Every second that a sense is given, or misses, is accounted for."""

import asyncio
from contextlib import asynccontextmanager

from framelore.config.settings import load_settings
from framelore.daemon.pipeline import Pipeline
from framelore.daemon.service import open_service
from framelore.ingest.perception import WALL_CLOCK
from framelore.ingest.speech import transcriber
from framelore.ingest.types.media import Sound
from framelore.ingest.types.observations import Coverage, Utterance
from framelore.models.client import ModelError
from tests.ingest.speech.test_transcriber import START, ToneVoice, read_tones, say
from tests.ingest.stage import Actor, Stage


@asynccontextmanager
async def opened(data, stage):
    """A pipeline, and the newest revision of each record that it has stored."""
    stored = {}

    async def on_stored(records):
        stored.update((record.id, record) for record in records)

    settings = load_settings(data=data, defaults={"stages": ["sightings", "speech"]})
    async with open_service(settings, stage.models.workers) as service:
        yield Pipeline("door", service.resources, WALL_CLOCK, on_stored), stored.values()


async def see(pipeline, stage, *times):
    for time in times:
        await pipeline.take(stage.frame(time))


def intervals(stored):
    coverage = [one for one in stored if isinstance(one, Coverage)]
    return sorted((one.start, one.end, one.gap or "") for one in coverage if one.end > one.start)


async def test_an_outage_is_a_gap_from_the_last_frame_to_the_next(tmp_path):
    async with opened(tmp_path, stage := Stage()) as (pipeline, stored):
        await see(pipeline, stage, 100, 101, 102)
        await pipeline.miss(pipeline.sight, 110, 110, "offline")
        await see(pipeline, stage, 130, 131)
        await pipeline.end(pipeline.sight)
    assert intervals(stored) == [(100, 102, ""), (102, 130, "offline"), (130, 131, "")]


async def test_a_failing_model_costs_its_own_step(tmp_path):
    def sees(time, found):
        if time in (102, 103):
            raise ModelError("out of memory")
        return found

    stage = Stage(Actor("person", [(100, 0.1), (104, 0.9)]), sees=sees)
    async with opened(tmp_path, stage) as (pipeline, stored):
        await see(pipeline, stage, 100, 101, 102, 103, 104)
        await pipeline.end(pipeline.sight)
    assert intervals(stored) == [(100, 101, ""), (101, 103, "failed"), (103, 104, "")]


async def test_a_live_question_waits_for_the_word_that_is_on_its_way(tmp_path, monkeypatch):
    monkeypatch.setattr(transcriber, "Silero", ToneVoice)
    async with opened(tmp_path, Stage(transcribe=read_tones)) as (pipeline, stored):
        await pipeline.take(Sound(START, say(1, 2)))
        waiting = asyncio.create_task(pipeline.hearing.wait_for_sound())
        await asyncio.sleep(0)
        assert not waiting.done()
        await pipeline.take(Sound(START + 1, say(3)))
        await waiting
        await pipeline.catch_up(pipeline.hearing)
    assert [record.text for record in stored if isinstance(record, Utterance)] == ["w1 w2 w3"]
