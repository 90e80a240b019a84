"""The agent's tools over HTTP."""

import io
from base64 import b64decode, b64encode
from datetime import datetime
from typing import get_args

import numpy as np
import pytest
from PIL import Image

from framelore.daemon.core.parsing import MAX_MESSAGE_BYTES
from framelore.daemon.http.routes.tools import MAX_PICTURES, MAX_SIDE
from framelore.query.tools.catalogue import TOOLS
from framelore.query.types.query import EventKind, GroupBy
from tests.daemon.page.rig import daemon, red_block
from tests.daemon.yard import READER, TOKENS, application, bearer, yard_data

NEEDED = {"search": {"query": "parcel"}, "mentions": {"phrases": ["parcel"]}, "graph": {"name": "dog_a"}}
ODD = [
    *({key: time} for key in ("since", "until", "at") for time in (0, 1e300, "9999:99:99", "1000-01-01T00:00+14:00")),
    {"since": "9000-12-31T23:59:59-14:00"},
    {"since": 4, "until": 4},
    {"since": 15, "at": 3},
]


async def call(http, tool, **arguments):
    reply = await http.post(f"/api/tools/{tool}", json=arguments)
    assert reply.status_code == 200, reply.text
    return reply.json()


def opened(picture):
    return Image.open(io.BytesIO(b64decode(picture["jpeg"])))


async def test_a_reader_may_call_every_listed_tool_at_any_time(tmp_path):
    async with application(await yard_data(tmp_path), **TOKENS) as (_, http):
        assert (await http.post("/api/tools/tracks")).status_code == 401
        http.headers.update(bearer(READER))
        listed = (await http.get("/api/tools")).json()["items"]
        assert [tool["name"] for tool in listed] == list(TOOLS)
        for tool in listed:
            name = tool["name"]
            assert tool["description"] and {"at", "streams", "since"} <= tool["arguments"]["properties"].keys()
            await call(http, name, **NEEDED.get(name, {}))
            for odd in ODD:
                reply = await http.post(f"/api/tools/{name}", json=NEEDED.get(name, {}) | odd)
                assert reply.is_success or "nothing is called" in reply.json()["error"], (name, odd)


async def test_odd_arguments_get_a_reply_or_a_refusal(tmp_path):
    words = ['"', "*", "\0", "(", "NOT", "'; --", "x" * 4000, "a " * 2000]
    calls = [
        *(("mentions", {"phrases": [word]}) for word in words),
        *(("search", {"query": word}) for word in words),
        *(("search", {"picture": picture}) for picture in ("=", "é", "A", 5)),
        *(("tracks", {"group_by": by, "paths": True}) for by in get_args(GroupBy)),
        *(("tracks", {"event": event, "colour": "red"}) for event in get_args(EventKind)),
        *(("frames", {"region": box, "sheet": True, "count": 3}) for box in ([0, 0, 1, 1e-9], [0.999, 0, 1, 1])),
        ("frames", {"follow": "dog_a", "boxes": True, "pick": "varied", "count": 2}),
        ("search", {"query": "dog", "cursor": 10**30}),
        *((name, NEEDED.get(name, {}) | {"streams": ["unborn"]}) for name in TOOLS),
    ]
    async with application(await yard_data(tmp_path), streams={"unborn": {"url": "whip://"}}) as (_, http):
        for name, arguments in calls:
            assert (await http.post(f"/api/tools/{name}", json=arguments)).status_code in (200, 400), arguments
    async with application(tmp_path / "empty") as (_, http):
        assert (await call(http, "frames"))["items"] == []


async def test_items_are_evidence_with_facts_and_know_nothing_after_at(tmp_path):
    async with application(await yard_data(tmp_path)) as (_, http):
        dogs = await call(http, "tracks", labels=["dog"], paths=True, limit=1)
        (dog,), peak = dogs["items"], dogs["summary"]["counts"]["dog"]["peak_at"]
        assert (dogs["total"], dogs["next"], dog["label"], dog["tile"]) == (2, 1, "dog", 1)
        assert "never_moved" not in dog and (await http.get(dog["clip"])).is_success
        assert dog["offset"] == pytest.approx(2, abs=0.5) and dog["path"][0][0]["offset"] == dog["offset"]
        assert peak["stream"] == "yard" and datetime.fromisoformat(peak["time"]).utcoffset().seconds == 0

        (early,) = (await call(http, "tracks", at="0:05"))["items"]
        assert early["offset"] + early["duration"] <= 5
        assert max(row["offset"] for row in (await call(http, "frames", until=20, at=5))["items"]) <= 5
        (gap,) = (await call(http, "tracks", since="2000-01-01T00:00:00Z"))["gaps"]
        assert (gap["start"], gap["reason"]) == ("2000-01-01T00:00:00Z", "offline")


async def test_pictures_are_bounded_and_each_tile_is_an_item(tmp_path):
    async with application(await yard_data(tmp_path)) as (_, http):
        two = await call(http, "frames", since=0, until=4, count=2)
        assert [bool(red_block(np.asarray(opened(one)))) for one in two["pictures"]] == [False, True]

        many = await call(http, "frames", count=64)
        assert len(many["items"]) == 64 and len(many["pictures"]) == MAX_PICTURES
        assert [tile for one in many["pictures"] for tile in one["tiles"]] == [row["tile"] for row in many["items"]]
        assert max(side for one in many["pictures"] for side in opened(one).size) <= MAX_SIDE
        assert (await call(http, "search", picture=two["pictures"][1]["jpeg"]))["pictures"]


async def test_a_refusal_names_its_cause(tmp_path):
    async with application(await yard_data(tmp_path)) as (_, http):
        for tool, body, status, cause in [
            ("dance", {}, 404, "tracks, activity"),
            ("tracks", [], 400, "JSON object"),
            ("tracks", {"at": "teatime"}, 400, "at: give a time"),
            ("tracks", {"streams": ["garden"]}, 400, "'garden'"),
            ("tracks", {"lables": ["dog"]}, 400, "lables: unknown key"),
            ("search", {"picture": b64encode(b"no picture").decode()}, 400, "whole JPEG"),
            ("search", {"picture": "A" * MAX_MESSAGE_BYTES}, 413, f"{MAX_MESSAGE_BYTES} bytes"),
        ]:
            reply = await http.post(f"/api/tools/{tool}", json=body)
            assert reply.status_code == status and cause in reply.json()["error"]


async def test_a_call_counts_as_a_question(tmp_path):
    async with daemon(await yard_data(tmp_path), questions_per_minute=1) as http:
        await call(http, "coverage")
        for path in ("/api/tools/coverage", "/api/ask"):
            refused = await http.post(path, json={"question": "Was there a dog?"})
            assert refused.status_code == 429 and refused.headers["Retry-After"]
