"""A data folder that release 0.1.0 served, restored in another place on a later day. make_released.py made it."""

import io
import json
import tarfile
import time

import av
import pytest

from tests.daemon.page.rig import daemon, red_block
from tests.daemon.running import pictures_in
from tests.daemon.upgrade.make_released import LISTS, PACKED
from tests.memory.store.test_formats import keeps

DAY = 86_400
PASSING = {"streams": {"state"}, "watches": {"understood"}}
"""What is told of the present, and not stored."""


def restore(root):
    """Returns what the release listed."""
    with tarfile.open(PACKED) as archive:
        archive.extractall(root, filter="data")
    return json.loads((root / "listed.json").read_text())


def later(listed, days):
    shift = listed["time"] + days * DAY - time.time()
    return lambda: time.time() + shift


async def items(http, path):
    return (await http.get(f"/api/{path}")).raise_for_status().json()["items"]


async def shows_the_dog(http, link):
    with av.open(io.BytesIO((await http.get(link)).raise_for_status().content)) as clip:
        return any(red_block(frame.to_ndarray(format="rgb24")) for frame in clip.decode(video=0))


@pytest.mark.parametrize("days", [2])
async def test_all_that_the_release_listed_is_there_and_works(tmp_path, days):
    listed = restore(tmp_path)
    assert all(listed[name] for name in LISTS) and {pin["by"] for pin in listed["pins"]} == {"user", "alert"}
    async with daemon(tmp_path / "data", clock=later(listed, days)) as http:
        for name in sorted(set(LISTS) - {"timeline", "pins"}):
            stored = [{key: row[key] for key in row.keys() - PASSING.get(name, set())} for row in listed[name]]
            assert keeps(found := await items(http, name), stored), (name, found, stored)
        # An alert's pin reaches beyond the video that there is.
        first, last = listed["alerts"][-1]["time"], listed["streams"][0]["end"]
        pins = await items(http, "pins")
        assert pins[0] == listed["pins"][0] and [pin["by"] for pin in pins] == ["user", "alert"]
        assert pins[1]["start"] < first < last <= pins[1]["end"]
        exported = {row["id"]: row for row in map(json.loads, (await http.get("/api/export")).text.splitlines())}
        # A camera's pause has lasted since, and its last episode was still open.
        closed = [row for row in listed["export"] if row.get("gap") != "paused" and row.get("closed", True)]
        assert [row["id"] for row in closed if not keeps(exported.get(row["id"], {}), row)] == []
        assert [row["state"] for row in await items(http, "streams")] == ["paused", "connecting", "ended"]

        for entity in await items(http, "entities"):
            assert pictures_in((await http.get(entity["frame"])).content) == 1
            assert await shows_the_dog(http, entity["clip"]), entity["stream"]
        incidents = await items(http, "incidents?stream=yard")
        assert [one["title"] for one in incidents] == ["Rex"] and await shows_the_dog(http, incidents[0]["clip"])
        for alert in await items(http, "alerts"):
            assert await shows_the_dog(http, alert["evidence"][0]["clip"])
        assert [row["taught_name"] for row in await items(http, "entities")] == [None, "Rex"]
        (gate,) = await items(http, "states")
        assert (await items(http, "timeline?kind=state"))[-1]["state"] == gate["state"] == "clear"
        for state in ("clear", "blocked"):
            assert pictures_in((await http.get(gate["states"][state][0]["frame"])).content) == 1
        assert (await items(http, "search?q=parcel&exact=true"))[0]["stream"] == "yard"
        asked = await http.post("/api/ask", json={"question": "When did the dog appear?", "streams": ["yard"]})
        assert await shows_the_dog(http, asked.json()["evidence"][0]["clip"])
        tried = await http.post("/api/watches/test", json={"name": "dog", "since": listed["streams"][0]["start"]})
        assert tried.json()["total"] == len(listed["alerts"])

        part = {"streams": ["yard"], "since": 0, "until": 9, "confirm": True}
        assert (await http.post("/api/forget", json=part)).json()["cut_uploads"] == ["yard"]
        (rex,) = await items(http, "entities?stream=yard")
        assert rex["taught_name"] == "Rex" and await shows_the_dog(http, rex["clip"])
