"""What is stored of an incident, a model's account and a user's mark, and what takes it away."""

import json
from dataclasses import replace

import pytest

from framelore.ingest.buffer.footage import Footage
from framelore.memory.export import export
from framelore.memory.identity.corrections import mark_wrong, teach_name
from framelore.memory.incidents.accounts import Accounts, accounts_of
from framelore.memory.incidents.marks import mark, seen_among
from framelore.memory.retention.expiry import expire_memory
from framelore.memory.types.records import Account, Mark
from framelore.memory.types.window import Window
from tests.memory.incidents.porch import caller, passer, porch
from tests.memory.retention.test_activity import forget, forget_between
from tests.memory.stored import key_frame, watched
from tests.memory.story import STREAM, T0
from tests.models.served.test_router import TWO, ChatServer, Client
from tests.scripted import ScriptedServed

CALLER = caller("person_a", 10)
CALLER[1] = replace(CALLER[1], id=f"entity.{STREAM}.0.a")
CALLER[2] = replace(CALLER[2], entity=CALLER[1].id)
RECORDS = [watched(T0, T0 + 300, stream=STREAM, live=True)], CALLER, key_frame(T0 + 12, "arrival", 200, STREAM)
DID = "They rang the bell."


def layer(told, served=None):
    served = served or ScriptedServed(lambda *_: {"did": DID})
    footage = Footage(told.store.folder / "clips", told.settings.stream)
    return Accounts(STREAM, told.settings, told.store, served, footage), served


async def accounts(told, at=300):
    return list((await accounts_of(told.store, await told.found(at=at), T0 + at)).values())


async def test_a_model_is_asked_once_when_the_incident_is_over_and_sees_no_mask_or_name(tmp_path):
    async with porch(tmp_path, *RECORDS, masks=[[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]]) as told:
        await teach_name(told.store, "person_a", "Ada")
        looking, served = layer(told)
        for offset in range(0, 100, 2):
            await looking.advance(T0 + offset)
            assert not served.prompts or offset > 18
        await layer(told, served)[0].finish(T0 + 100)
        ((words, frame),) = (prompt.material for prompt in served.prompts)
        assert words.startswith("Someone came from the right") and frame[8, 2].max() == 0 < frame[8, 14].max()
        assert (await accounts(told), await accounts(told, at=15)) == ([DID], [])


@pytest.mark.parametrize("local", [False, True])
async def test_a_local_stream_reaches_no_server_and_a_bad_reply_adds_nothing(tmp_path, local):
    client, settings = Client(tmp_path / "tokens.json"), {"streams": {STREAM: {"local": local}}}
    async with (
        ChatServer(TWO) as server,
        client.using(url=server.url, settings=settings),
        porch(tmp_path, *RECORDS) as told,
    ):
        await layer(told, client.servers)[0].finish(T0 + 100)
        assert bool(server.requests) != local and not await accounts(told)


@pytest.mark.parametrize("how", ["range", "part", "entity", "expiry"])
async def test_they_are_exported_and_go_with_their_incident(tmp_path, how):
    async with porch(tmp_path, *RECORDS) as told:
        store = told.store
        await layer(told)[0].finish(T0 + 100)
        await mark(store, await told.found(), True)
        lines = "".join([piece async for piece in export(store, Window(), "jsonl")]).splitlines()
        assert {"account", "mark"} <= {json.loads(line)["kind"] for line in lines}
        match how:
            case "range" | "part":
                await forget_between(store, 5 if how == "range" else 15, 25)
            case "entity":
                await forget(store, entity="person_a")
            case "expiry":
                await expire_memory(store, STREAM, T0, T0 + 100)
        assert not await store.read(Account, Window())
        assert [one.end - T0 for one in await store.read(Mark, Window())] == [15] * (how == "part")
        assert len(await told.found()) == (how == "part")


async def test_a_visitor_who_joins_is_not_seen_and_one_who_was_not_there_has_no_account(tmp_path):
    async with porch(tmp_path, *RECORDS) as told:
        await mark(told.store, await told.found(), True)
        assert await seen_among(told.store, await told.found())
        await told.store.put(ghost := passer("person_b", 14))
        assert not await seen_among(told.store, await told.found())
        await layer(told)[0].finish(T0 + 100)
        assert await accounts(told) == [DID]
        await mark_wrong(told.store, ghost[0].id)
        assert await seen_among(told.store, await told.found()) and not await accounts(told)
