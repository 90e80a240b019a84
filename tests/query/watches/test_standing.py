"""A standing question about each incident."""

import json

import numpy as np
import pytest

from framelore.config.watches import WatchSettings
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Picture
from framelore.models.client import ModelError
from framelore.query.watches.evaluator import WatchEvaluator
from framelore.query.watches.transitions import WatchProgress
from tests.query.street import START, scenery, seen, watched
from tests.query.watches.yard import RIGHT_HALF, follow, moments, watch_for, yard
from tests.scripted import ScriptedServed

QUESTION = "Does a courier leave without ringing?"
COURIER = watch_for("question", "person", question=QUESTION, phrases=["a courier leaves without ringing"], served=True)


def camera(until):
    coverage, frame = watched(0, until, camera="fixed")
    white = to_jpeg(np.full((40, 80, 3), 255, np.uint8))
    view = Picture(id=frame.picture, stream="cam", start=START, end=START, jpeg=white)
    return [coverage, view, type(frame)(**vars(frame) | {"end": START + until})]


def model(*answers):
    left = list(answers)
    return ScriptedServed(lambda *_: left.pop(0) if left[1:] else left[0])


def verdict(yes):
    return {"seen": "he drops a box\nand \x1b runs", "yes": yes}


async def test_each_incident_with_its_subject_is_asked_about_once_when_it_is_over(tmp_path):
    visits = seen("person", 10, 18, "red"), seen("dog", 40, 45, "red"), seen("person", 70, 76, "red")
    served, streams = model(verdict(False), verdict(True)), {"cam": {"masks": [RIGHT_HALF]}}
    async with yard(tmp_path, camera(200), scenery("person", 0, 200), *visits, served=served, streams=streams) as own:
        assert await follow(own, COURIER, 20, step=4) == [] and not served.prompts
        start, _ = turns = await follow(own, COURIER, 100, step=4)
    assert moments(turns) == [(76, 76)] and start.text == "A courier leaves without ringing."
    (cited,) = start.citations
    assert (cited.start, cited.end, cited.text) == (START + 70, START + 76, "He drops a box and runs.")
    assert len(served.prompts) == 2
    about, _, frame = served.prompts[0].material
    assert json.loads(about)["question"] == QUESTION and QUESTION not in served.prompts[0].instructions
    assert frame[:, :36].min() > 200 and frame[:, 44:].max() == 0


async def test_a_long_incident_is_asked_about_as_it_goes_on_and_fires_once(tmp_path):
    served = model(verdict(False), verdict(True))
    async with yard(tmp_path, camera(400), seen("person", 10, 300, "red"), served=served) as resources:
        assert moments(await follow(resources, COURIER, 330, step=15)) == [(130, 130)]
    assert [json.loads(prompt.material[0])["still_going_on"] for prompt in served.prompts] == [True, True]


async def test_nothing_is_sent_outside_the_hours_or_of_a_local_stream_and_an_outage_is_caught_up(tmp_path):
    records, served = (camera(400), seen("person", 10, 18, "red")), model(None)
    async with yard(tmp_path / "local", *records, served=served, streams={"cam": {"local": True}}) as resources:
        assert await follow(resources, COURIER, 40, step=20) == []
    async with yard(tmp_path / "open", *records, served=served) as resources:
        assert await follow(resources, COURIER.model_copy(update={"hours": "22:00-06:00"}), 40, step=20) == []
        assert not served.prompts
        evaluator = WatchEvaluator("w", WatchSettings(when="…"), COURIER, "cam", resources, WatchProgress(since=START))
        for second in (30, 300):
            with pytest.raises(ModelError, match="the server is away"):
                await evaluator.check(START + second)
        served.reply = lambda *_: verdict(True)
        assert moments(await evaluator.check(START + 400)) == [(18, 18)]
