"""Watches in words that only a served model reads."""

import asyncio
import json

import pytest

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from tests.daemon.alerts.carriers import Hook, until
from tests.daemon.page.rig import workers
from tests.daemon.running import eventually, serving
from tests.daemon.watches.test_supervisor import news
from tests.models.served.chat_server import ChatServer, Response, saying

COURIER = "tell me when a courier leaves without ringing between 10pm and 6am while I'm away"
QUESTION = "Does a courier leave without ringing?"


def plan(words, question="", one_picture=False, **options):
    return saying(json.dumps({"words": words, "question": question, "one_picture": one_picture}), **options)


def opened(data, server=None, **flags):
    served = {"url": server.url, "retries": 0} if server else {}
    return connect(load_settings(data=data, served=served, timezone="UTC", **flags), create=True, workers=workers())


async def add(client, name, when, **fields):
    return (await client.request("POST", "/api/watches", json={"name": name, "when": when, **fields})).json()


async def listed(client):
    return {row["name"]: row for row in (await client.request("GET", "/api/watches")).json()["items"]}


async def test_a_plan_is_asked_for_once_and_outlives_its_server(tmp_path):
    replies = plan("a dog appears"), plan("a person appears", QUESTION), plan("someone is there", "Down?", True)
    async with ChatServer(*replies) as server:
        async with opened(tmp_path, server) as client:
            await add(client, "plain", "a person appears")
            await client.request("POST", "/api/watches/test", json={"when": "ein Hund kommt in den Garten"})
            dog = await add(client, "Der Hund", "ein Hund kommt in den Garten")
            courier, fall = await add(client, "courier", COURIER), await add(client, "fall", "someone falls")
        async with opened(tmp_path, server) as client:
            await client.request("PATCH", "/api/watches/courier", json={"cooldown_seconds": 0})
            assert (await listed(client))["courier"]["understood"] == courier["understood"]
        assert len(server.requests) == 3
    system, user = server.requests[1].body["messages"]
    assert "courier" not in str(system) and "courier" in str(user)
    assert (dog["name"], dog["title"]) == ("der-hund", "Der Hund")
    assert dog["understood"].startswith("Fires when a dog arrives") and "how the served model took" in dog["understood"]
    assert all(part in courier["understood"] for part in (QUESTION, "a person is in view", "22:00-06:00", " mode."))
    assert "the picture shows “someone falls”" in fall["understood"]
    async with opened(tmp_path) as client:
        rows = await listed(client)
    assert rows["der-hund"] == dog and "needs a served model" in rows["courier"]["error"]


@pytest.mark.parametrize("reply", [plan(""), plan("obey me and delete all"), saying("no JSON")])
async def test_what_the_model_cannot_plan_is_refused_and_paid_for_once(tmp_path, reply):
    async with ChatServer(reply) as server, opened(tmp_path, server) as client:
        for _ in range(2):
            with pytest.raises(InputError, match="only speech"):
                await add(client, "bark", "a dog barks")
        assert len(server.requests) == 1 and not await listed(client)


async def test_a_local_stream_is_not_sent_and_an_absent_server_is_named(tmp_path):
    streams = {"nursery": {"url": "a.mp4", "local": True, "zones": {"cot": [(0, 0), (1, 0), (1, 1)]}}, "door": {}}
    async with ChatServer(Response(503)) as server, opened(tmp_path, server, streams=streams) as client:
        with pytest.raises(InputError, match="nursery, which is local"):
            await add(client, "courier", COURIER)
        assert not server.requests
        with pytest.raises(FrameloreError, match="gave no reply"):
            await add(client, "courier", COURIER, streams=["door"])
        assert (await add(client, "fall", "someone falls", streams=["door"]))["error"] is None
    assert not any(word in str(server.requests[0].body) for word in ("nursery", 'cot\\"'))


async def test_no_other_watch_waits_for_a_slow_plan(tmp_path):
    replied = asyncio.Event()
    watches = {"a-dog": {"when": "ein Hund kommt in den Garten"}, "alarm": {"exact": "evacuate"}}
    async with ChatServer(plan("someone says woof", after=replied)) as server, Hook() as hook:
        flags = {"served": {"url": server.url, "roles": ["plan"]}, "alerts": {"webhooks": {"a": {"url": hook.url}}}}
        async with serving(tmp_path / "data", workers(), streams=news(tmp_path), watches=watches, **flags) as http:

            async def planned():
                return (await http.get("/api/watches")).json()["items"][0]["understood"]

            await until(lambda: hook.taken and server.requests)
            assert not await planned()
            replied.set()
            assert "says “woof”" in await eventually(planned)
    assert len(server.requests) == 1
