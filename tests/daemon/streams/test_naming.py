"""Streams have titles in any script, and no stream takes another's name."""

import json

import pytest

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.daemon.core.stream_names import named_sources
from framelore.daemon.mqtt.home_assistant import Discovery
from framelore.daemon.mqtt.topics import ModeView, StreamView
from tests.daemon.page.rig import STAGES, workers
from tests.daemon.running import serving, states
from tests.daemon.streams.test_registry import NOWHERE, PASSWORD
from tests.daemon.yard import application, yard_data


async def add(http, **body):
    reply = await http.post("/api/streams", json={"url": NOWHERE, **body})
    return (reply.json()["name"], reply.json()["title"]) if reply.is_success else reply.json()["error"]


async def test_a_name_with_spaces_or_in_another_script_is_the_title_and_none_is_given_twice(tmp_path):
    async with application(await yard_data(tmp_path)) as (_, http):
        assert await add(http, name=" Front  door") == ("front-door", "Front door")
        assert await add(http, name="Дверь") == ("dver", "Дверь")
        assert await add(http, title="Двер") == ("dver-2", "Двер")
        assert await add(http, name="cam2", title="Shed") == ("cam2", "Shed")
        assert [await add(http), await add(http)] == [("127-0-0-1", "127.0.0.1"), ("127-0-0-1-2", "127.0.0.1 2")]
        for twin in ({"name": "FRONT DOOR"}, {"name": "Front_door"}, {"name": "shed"}, {"name": "a", "title": "дверь"}):
            assert "already a stream named" in await add(http, **twin)
        for swallower in ({"name": "yard"}, {"name": "Yard"}, {"title": "YARD"}):
            assert "named yard. Give another name" in await add(http, **swallower)
        assert "no '/'" in (refusal := await add(http, name=NOWHERE)) and PASSWORD not in refusal
        assert (await http.patch("/api/streams/yard", json={"title": "shed"})).status_code == 409

        assert (await http.delete("/api/streams/front door")).status_code == 204
        assert await add(http, title="Front door") == ("front-door", "Front door")
        assert (await http.patch("/api/streams/cam2", json={"title": None})).json()["title"] == "cam2"


async def test_questions_and_watches_take_a_title_and_answers_use_it(tmp_path):
    data = await yard_data(tmp_path)
    async with connect(load_settings(data=data, defaults={"stages": STAGES}), workers=workers()) as client:
        request = {"files": [str(tmp_path.parent / "yard.mkv")], "name": "Задний двор"}
        assert not [one async for one in client.replay(request) if one.get("type") == "failure"]
    async with application(data) as (_, http):
        await http.patch("/api/streams/yard", json={"title": "Anna's lawn"})

        async def ask(question, **fields):
            return (await http.post("/api/ask", json={"question": question, **fields})).json()

        both = await ask("When did a dog appear?")
        assert "on Anna's lawn" in both["answer"] and "on Задний двор" in both["answer"]
        for answer, stream in (
            (await ask("When did a dog appear on Anna’s lawn?"), "yard"),
            (await ask("When did a dog appear on задний двор?"), "zadniy-dvor"),
            (await ask("When did a dog appear?", streams=["ANNA'S LAWN"]), "yard"),
        ):
            assert answer["status"] == "answered" and {one["stream"] for one in answer["evidence"]} == {stream}

        await add(http, name="cam2", title="Side gate")
        for number, watch in enumerate(({"when": "a dog appears at the side gate"}, {"when": "a dog appears"})):
            body = {"name": f"dog{number}", **watch, "streams": ["side gate"] * number}
            made = (await http.post("/api/watches", json=body)).json()
            assert "on Side gate" in made["understood"] and made["streams"] == ["cam2"] * number


def test_the_settings_and_the_command_line_take_titles_and_home_assistant_shows_them():
    settings = load_settings(streams=named_sources([f"Front door={NOWHERE}"]))
    assert list(settings.streams) == ["front-door"] and settings.title("front-door") == "Front door"
    view = StreamView("front-door", "live", {}, {}, [], None, settings.title("front-door"))
    _, config = Discovery(settings.mqtt).configs([view], [], ModeView(None, [])).values()
    assert json.loads(config)["device"]["name"] == "framelore Front door"


async def test_a_new_address_on_another_host_takes_neither_its_secrets_nor_its_video_along(tmp_path):
    async with application(tmp_path) as (_, http):
        await add(http, name="door", record_url=NOWHERE, headers={"Cookie": PASSWORD})
        for url, kept in ((f"{NOWHERE}2", True), ("rtsp://localhost:9/other", False)):
            await http.patch("/api/streams/door", json={"url": url})
            stored = json.loads((tmp_path / "streams.json").read_text())["added"]["door"]
            assert stored.keys() == ({"url", "record_url", "headers"} if kept else {"url"})


async def test_a_camera_of_the_settings_takes_only_a_recording_that_was_given_its_name(tmp_path):
    data, film = await yard_data(tmp_path), tmp_path.parent / "yard.mkv"

    def camera(name):
        return serving(data, workers(), "/healthz", streams={name: {"url": NOWHERE}})

    async with application(data) as (_, http):
        (await http.put("/api/uploads/party?hold=true", content=film.read_bytes())).raise_for_status()
    for name in ("yard", "party"):
        with pytest.raises(InputError, match=f"streams.{name}: there is already a recording"):
            async with camera(name):
                pass
        assert not (data / "clips" / name).exists()
    async with connect(load_settings(data=data, defaults={"stages": STAGES}), workers=workers()) as client:
        [_ async for _ in client.replay({"files": [str(film)], "name": "yard"})]
    async with camera("yard") as http:
        assert (await states(http))["yard"] != "ended"
