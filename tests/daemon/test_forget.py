"""`forget`, on a scripted yard: a dog crosses from 2 to 7 s of every ten, and the speech is subtitles."""

import asyncio
import json
import shutil
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime

import aiomqtt
import av
import pytest

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.daemon.forget_preview import ForgetRequest
from framelore.daemon.service import open_service
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import Coverage, Picture, Recording, Sighting
from framelore.memory.states.history import ZoneExample
from framelore.memory.types.window import Window
from tests.daemon.page.rig import STAGES, daemon, uploaded, workers, yard
from tests.daemon.running import eventually, pictures_in
from tests.daemon.upgrade.test_released import restore
from tests.ingest.films import ffmpeg
from tests.needs import free_port
from tests.servers.mosquitto import Mosquitto

START = datetime(2026, 3, 1, tzinfo=UTC)
CUES = {
    (3, 5): "The parcel is at the gate.",
    (8, 12): "Good morning everyone here xylophone quagmire.",
    (13, 16): "The password is marzipan.",
    (24, 26): "Rex wants his dinner.",
    (28, 29): "The weather turns cold.",
}
SECRETS = ("xylophone", "quagmire", "marzipan")


def files_with(data, word):
    wanted = word.lower().encode()
    while True:
        # A running stream renames each segment as it closes it.
        with suppress(FileNotFoundError):
            return [path for path in data.rglob("*") if path.is_file() and wanted in path.read_bytes().lower()]


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = yard(tmp_path_factory.mktemp("film") / "yard.mkv", 30)
    cues = (f"1\n00:00:{start:02},000 --> 00:00:{end:02},000\n{text}\n\n" for (start, end), text in CUES.items())
    path.with_suffix(".srt").write_text("".join(cues))
    return path


@asynccontextmanager
async def opened(data):
    async with connect(load_settings(data=data, defaults={"stages": STAGES}), create=True, workers=workers()) as client:
        yield client


async def replay(client, film, until=None):
    async with aclosing(client.replay({"files": [str(film)], "start": START.isoformat()})) as reports:
        async for report in reports:
            assert report["type"] == "progress", report
            if until and report["seconds"] >= until:
                return


@pytest.fixture(scope="module")
def remembered(film):
    async def make():
        async with opened(film.with_name("data")) as client:
            await replay(client, film)

    asyncio.run(make())
    return film.with_name("data")


@pytest.fixture
def data(remembered, tmp_path):
    return shutil.copytree(remembered, tmp_path / "data")


async def forget(client, confirm=True, **what):
    return (await client.request("POST", "/api/forget", json={"confirm": confirm, **what})).json()


async def timeline(client, kind):
    return [row async for row in client.rows("GET", "/api/timeline", {"kind": kind}, None)]


async def words(client, kind="speech"):
    return " ".join(row["text"] for row in await timeline(client, kind))


async def is_served(client, second):
    link = f"/api/frames/moment.yard.{round((START.timestamp() + second) * 1000)}"
    try:
        return bool(await client.request("GET", link))
    except InputError:
        return False


async def test_a_time_range_is_in_no_answer_picture_or_byte_and_the_rest_stays(data, film, tmp_path):
    assert all(files_with(data, word) for word in SECRETS)
    stretch = {"streams": ["yard"], "since": 10.5, "until": 23}
    async with opened(data) as client:
        preview = await forget(client, confirm=False, **stretch)
        assert (preview["done"], preview["seconds"], preview["files"]) == (False, 12.5, ["yard.mkv"])
        assert "marzipan" in await words(client) and await is_served(client, 14)

        assert await forget(client, **stretch) == preview | {"done": True}

        assert not [word for word in SECRETS if files_with(data, word)]
        spoken = await words(client)
        assert "parcel" in spoken and "Good morning" in spoken and "Rex" in spoken
        assert [round(row["offset"]) for row in await timeline(client, "sighting")] == [2, 23]
        assert "parcel" in await words(client, "episode") and await timeline(client, "digest")
        gaps = await timeline(client, "gap")
        assert {(gap["text"], gap["offset"], gap["duration"]) for gap in gaps} == {("no sight: forgotten", 10.5, 12.5)}
        exported = (await client.request("GET", "/api/export")).text.splitlines()
        assert len(exported) > 10 and not any(word in line for word in SECRETS for line in exported)
        entities = [row async for row in client.rows("GET", "/api/entities", {}, None)]
        assert sum(len(entity["sightings"]) for entity in entities) == 2
        question = {"question": "Did a dog appear?", "since": 11, "until": 20}
        answer = (await client.request("POST", "/api/ask", json=question)).json()
        assert (answer["status"], answer["gaps"][0]["reason"]) == ("unknown", "forgotten")

    async with opened(data) as client:
        assert [await is_served(client, second) for second in (10, 14, 22.9, 24)] == [True, False, False, True]
        span = {"stream": "yard", "start": START.timestamp() + 20, "end": START.timestamp() + 26}
        (clip := tmp_path / "clip.mp4").write_bytes((await client.request("GET", "/api/clips", params=span)).content)
        with av.open(clip, options={"ignore_editlist": "1"}) as container:
            assert 20 < sum(bool(packet.size) for packet in container.demux(video=0)) <= 30
    assert film.exists()


async def test_an_entity_goes_with_its_pictures_and_each_mention_of_its_name(data):
    async with opened(data) as client:
        visits = await timeline(client, "sighting")
        own = (await client.request("POST", "/api/entities", json={"sightings": [visits[1]["id"]]})).json()
        await client.request("PATCH", f"/api/entities/{own['name']}", json={"name": "Rex"})
        assert files_with(data, "Rex wants") and (await client.request("GET", visits[1]["frame"])).content

        await forget(client, entity="rex")

        assert not files_with(data, "Rex wants") and not files_with(data, own["name"])
        assert [row["id"] for row in await timeline(client, "sighting")] == [visits[0]["id"], visits[2]["id"]]
        assert [await is_served(client, second) for second in (4, 14, 25)] == [True, False, False]
        assert "marzipan" in await words(client) and "dinner" not in await words(client, "episode")
        with pytest.raises(InputError, match="No entity"):
            await forget(client, entity="rex")


async def test_a_kill_in_the_middle_is_finished_at_the_next_start(data, tmp_path, monkeypatch):
    erase = Footage.erase

    def copy_and_erase(*arguments):
        shutil.copytree(data, tmp_path / "killed")
        erase(*arguments)

    async with opened(data) as client:
        with monkeypatch.context() as patch:
            patch.setattr(Footage, "erase", copy_and_erase)
            await forget(client, streams=["yard"], since=10.5, until=23)
    assert files_with(tmp_path / "killed", "marzipan")
    async with opened(tmp_path / "killed") as client:
        assert not files_with(tmp_path / "killed", "marzipan")
        assert "parcel" in await words(client, "episode") and not await is_served(client, 14)


async def test_a_kill_while_an_upload_is_cleared_keeps_its_examples_its_time_and_what_was_forgotten(
    tmp_path, monkeypatch
):
    restore(tmp_path)
    data, killed, erase = tmp_path / "data", tmp_path / "killed", Footage.erase

    def copy_and_erase(*arguments):
        shutil.copytree(data, killed)
        erase(*arguments)

    async def outlasting(service):
        store, window = service.resources.store, Window(("yard",))
        examples = await store.read(ZoneExample, window)
        return (
            examples,
            await store.get(Picture, [one.picture for one in examples]),
            [one.start for one in await store.read(Recording, window)],
            [one for one in await store.read(Coverage, window) if one.gap == "forgotten"],
            service.forgetter.ledger.value.blanks,
        )

    async with open_service(load_settings(data=data), workers()) as service:
        await service.forgetter.forget(ForgetRequest(streams=["yard"], since=10, until=12, confirm=True))
        assert all(before := await outlasting(service))
        with monkeypatch.context() as patch:
            patch.setattr(Footage, "erase", copy_and_erase)
            await service.forgetter.clear("yard")
    for folder in (data, killed):
        async with open_service(load_settings(data=folder), workers()) as service:
            assert await outlasting(service) == before
            assert not await service.resources.store.read(Sighting, Window(("yard",)))
            assert (await service.resources.store.unfinished())["yard"]


async def test_a_resumed_replay_leaves_the_stretch_blank_and_a_forgotten_stream_is_gone(film, tmp_path):
    async with opened(tmp_path) as client:
        await replay(client, film, until=17)
        await forget(client, streams=["yard"], since=10.5, until=23)
        await replay(client, film)
        assert "weather" in await words(client) and "Good morning" in await words(client)
        assert not [word for word in SECRETS if files_with(tmp_path, word)]
        assert [round(row["offset"]) for row in await timeline(client, "sighting")] == [2, 23]
        assert "forgotten" in await words(client, "gap")

        for nothing in ({}, {"streams": ["barn"]}, {"since": ""}, {"streams": ["yard"], "entity": "dog_a"}):
            with pytest.raises(InputError):
                await forget(client, **nothing)
        await forget(client, streams=["yard"])
        assert not files_with(tmp_path, "yard")


@pytest.mark.real
@pytest.mark.usefixtures("nothing_shed")
async def test_a_running_daemon_forgets_clips_alerts_uploads_and_the_brokers_picture(film, tmp_path):
    data, away = tmp_path / "data", {"webhooks": {"away": {"url": f"http://127.0.0.1:{free_port()}/"}}}
    live = tmp_path / "live.mp4"
    ffmpeg("-i", film, "-f", "lavfi", "-i", "anullsrc=mono:8000", "-sn", "-c:v", "copy", "-t", 30, live)
    live.with_suffix(".srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nThe password is marzipan.\n\n")

    async def retained():
        """A broker sends what it retains on subscribing, and so before a message that is published afterwards."""
        async with aiomqtt.Client("127.0.0.1", broker.port) as client:
            await client.subscribe([("framelore/alerts/word/image", 1), ("last", 1)])
            await client.publish("last", qos=1)
            return (await anext(client.messages)).payload

    async def cleared():
        return not await retained()

    flags = {"streams": {"door": {"url": str(live)}}, "watches": {"word": {"exact": "password", "streams": ["door"]}}}
    with Mosquitto(tmp_path) as broker:
        async with daemon(data, mqtt={"url": broker.url}, alerts=away, **flags) as http:
            # Recording begins before the watches do, so the file is played once more from its start.
            for paused in (True, False):
                (await http.patch("/api/streams/door", json={"paused": paused})).raise_for_status()
            assert pictures_in(await eventually(retained)) == 1
            await uploaded(http, film)
            alert = (await http.get("/api/alerts")).json()["items"][0]
            assert {pin["by"] for pin in (await http.get("/api/pins")).json()["items"]} == {"alert"}
            assert data / "outbox.sqlite" in files_with(data, "marzipan")
            (await http.patch("/api/streams/door", json={"paused": True})).raise_for_status()

            report = (await http.post("/api/forget", json={"streams": ["door", "yard"], "confirm": True})).json()

            assert (report["streams"], report["uploads"]) == (["yard"], ["yard"]) and report["clip_bytes"]
            assert not files_with(data, "marzipan") and not files_with(data, "parcel")
            assert not [*data.glob("clips/*/*"), *data.glob("uploads/*")]
            for path in ("/api/alerts", "/api/uploads", "/api/entities", "/api/pins"):
                assert (await http.get(path)).json()["items"] == [], path
            for link in (alert["evidence"][0]["frame"], alert["evidence"][0]["clip"]):
                assert (await http.get(link)).status_code == 404
            await eventually(cleared)
            assert json.loads((data / "forgotten.json").read_text())["orders"] == {}

            async def fired_again():
                return (await http.get("/api/alerts")).json()["items"]

            (await http.patch("/api/streams/door", json={"paused": False})).raise_for_status()
            (again,) = await eventually(fired_again)
            assert again["id"] != alert["id"]
            # While it runs, with its episode and the watch's occurrence open.
            live.with_suffix(".srt").unlink()
            live.unlink()
            (await http.post("/api/forget", json={"since": alert["time"], "confirm": True})).raise_for_status()
        assert not files_with(data, "marzipan")
