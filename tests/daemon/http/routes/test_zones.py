"""Zones that are drawn anew, or are named alike."""

import pytest

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from tests.daemon.http.routes.test_states import SPELLS, STREAM, ZONES, replay, scripted, spells, story, teach
from tests.daemon.page.rig import STAGES, workers
from tests.daemon.yard import yard_data

__all__ = ["story"]
WHOLE = [[0, 0], [1, 0], [1, 1], [0, 1]]


def moved(across, grown=0):
    return [(x + across + grown * (1 if x > 0.7 else -1), y) for x, y in ZONES["gate"]]


async def test_a_zone_keeps_what_it_was_taught_only_while_it_shows_the_same_place(tmp_path, story):
    settings = load_settings(data=tmp_path, streams={"yard": {key: STREAM[key] for key in ("stages", "fps")}})
    async with connect(settings, create=True, workers=scripted()) as client:

        async def draw(zones):
            await client.request("PATCH", "/api/streams/yard", json={"zones": zones})
            return (await client.request("GET", "/api/states")).json()["items"]

        await replay(client, story)
        await draw({"Моя калитка": moved(0)})
        await teach(client, "closed", 1, zone="моя калитка")
        [example] = (await teach(client, "open", 7, zone="Моя калитка"))["states"]["open"]
        assert (await client.request("GET", example["frame"])).content
        await draw({"gate": moved(0)})
        assert await draw({"gate": moved(0.005)}) and await spells(client) == SPELLS

        [wider] = await draw({"gate": moved(0, grown=0.04)})
        assert wider["filling"] and list(wider["states"]) == ["closed", "open"]
        await teach(client, "closed", 1)
        assert (await spells(client))[:3] == SPELLS[:3]

        await draw({"shed": WHOLE})
        assert await draw({"shed": WHOLE, "gate": moved(-0.5)}) == [] and await spells(client) == []


async def test_zones_of_two_streams_that_differ_only_in_case_are_one_name(tmp_path):
    streams = {"yard": {"zones": {"Lawn": WHOLE}}, "back": {"zones": {"lawn": WHOLE}}}
    settings = load_settings(data=await yard_data(tmp_path), defaults={"stages": STAGES}, streams=streams)
    async with connect(settings, workers=workers()) as client:
        [_ async for _ in client.replay({"files": [str(tmp_path.parent / "yard.mkv")], "name": "back"})]
        asked = await client.request("POST", "/api/ask", json={"question": "When was a dog in the lawn?"})
        assert {one["stream"] for one in asked.json()["evidence"]} == {"yard", "back"}
        tried = await client.request("POST", "/api/watches/test", json={"when": "a dog is in the lawn"})
        assert {one["stream"] for one in tried.json()["items"]} == {"yard", "back"}


def test_the_settings_take_no_zone_or_mask_without_an_area():
    line, crossed = [[0, 0], [0.5, 0.5], [1, 1]], [[0, 0], [1, 1], [1, 0], [0, 1]]
    for table in ({"zones": {"a": line}}, {"masks": [line]}):
        with pytest.raises(InputError, match="no area"):
            load_settings(streams={"door": table})
    assert load_settings(defaults={"zones": {"a": crossed}, "masks": [[[0, 0], [0.02, 0], [0, 0.02]]]})
