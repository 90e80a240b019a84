"""Streams are added, paused and removed while the daemon runs."""

import asyncio
import json
import time
from datetime import datetime

import pytest

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.daemon.service import open_service
from framelore.models.client import ModelUnavailable
from tests.daemon.running import PATIENCE, eventually, framelore, serving, states
from tests.ingest.films import H264, film
from tests.ingest.stage import Stage
from tests.needs import free_port
from tests.scripted import ScriptedWorkers
from tests.servers.mediamtx import MediaMtx

PASSWORD = "hunter2"
NOWHERE = f"rtsp://me:{PASSWORD}@127.0.0.1:{free_port()}/camera"
SQUARE = [[0, 0], [0.5, 0], [0.5, 0.5]]


def watching(data, **flags):
    def no_parser(texts):
        raise ModelUnavailable("no questions here")

    workers = Stage(parse=no_parser).models.workers
    return serving(data, workers, until="/healthz", defaults={"stages": ["sightings"]}, **flags)


async def reaches(http, **wanted):
    async def there():
        return await states(http) == wanted

    await eventually(there)


async def gaps(http, stream):
    items = (await http.get("/api/timeline", params={"kind": "gap", "stream": stream})).json()["items"]
    starts = [datetime.fromisoformat(item["time"]).timestamp() for item in items]
    return [(item["text"], start, start + item["duration"]) for item, start in zip(items, starts, strict=True)]


async def seen_until(http, stream, moment):
    async def there():
        end = next(row["end"] for row in (await http.get("/api/streams")).json()["items"] if row["name"] == stream)
        return end and datetime.fromisoformat(end).timestamp() > moment

    await eventually(there)


@pytest.mark.real
@pytest.mark.usefixtures("nothing_shed", "no_stalls")
async def test_added_paused_and_removed_streams_stay_so_and_a_pause_is_a_gap_but_no_outage(
    tmp_path, capfd, monkeypatch
):
    monkeypatch.setattr("framelore.daemon.streams.runner.DRAIN_SECONDS", PATIENCE)
    data, picture = tmp_path / "data", film(tmp_path / "a.mp4", 60, *H264, "-g", "5", sound=False)

    def recorded():
        return sum(file.stat().st_size for file in data.glob("clips/door/*"))

    with MediaMtx(tmp_path, PASSWORD) as server:
        url = server.publish(picture, loop=True)
        async with watching(data, streams={"yard": {"url": url, "record_url": NOWHERE}}) as http:
            for name in ("door", "shed"):
                assert (await http.post("/api/streams", json={"name": name, "url": url})).status_code == 201
            await reaches(http, door="live", shed="live", yard="live")
            await seen_until(http, "door", time.time())
            await seen_until(http, "shed", 0)

            assert (await http.patch("/api/streams/door", json={"paused": True})).json()["state"] == "paused"
            paused, size = time.time(), recorded()
            assert (await http.delete("/api/streams/shed")).status_code == 204
            await seen_until(http, "yard", paused + 2)
            await http.patch("/api/streams/yard", json={"paused": True})
            metrics = (await http.get("/metrics")).text
            assert 'framelore_stream_paused{stream="door"} 1.0' in metrics
            assert 'framelore_stream_outages_total{stream="door"} 0.0' in metrics
            # Its record_url was tried several times, in one outage.
            assert 'framelore_stream_outages_total{stream="yard"} 1.0' in metrics
            assert "framelore_stream_up{" not in metrics and '"shed"' not in metrics

        async with watching(data, streams={"yard": {"url": url}}) as http:
            assert await states(http) == {"door": "paused", "shed": "ended", "yard": "paused"}
            assert recorded() == size
            resumed = time.time()
            await http.patch("/api/streams/door", json={"paused": False})
            await seen_until(http, "door", resumed + 1)
            during = [gap for gap in await gaps(http, "door") if gap[1] < resumed and gap[2] > paused]
            assert {text for text, _, _ in during} == {"no sight: paused"}
            assert during[0][1] <= paused and during[-1][2] >= resumed
            inside = {"stream": "door", "start": paused + 1.5, "end": resumed - 0.1}
            assert (await http.get("/api/clips", params=inside)).status_code == 404

            server.stop()
            await reaches(http, door="down", shed="ended", yard="paused")
            lost = time.time()

            async def outage():
                return [gap for gap in await gaps(http, "door") if gap[0] == "no sight: offline" and gap[2] > lost]

            await eventually(outage)
            assert 'framelore_stream_outages_total{stream="door"} 1.0' in (await http.get("/metrics")).text
            assert PASSWORD not in (await http.get("/api/streams")).text
    assert PASSWORD not in "".join(capfd.readouterr()) + (data / "format.json").read_text()
    assert (data / "streams.json").stat().st_mode & 0o077 == 0


async def test_a_pause_and_a_resume_in_quick_turns_leave_the_last_order(tmp_path):
    async with watching(tmp_path, streams={"door": {"url": NOWHERE}}) as http:
        for paused in (True, False, True, True, False):
            reply = await http.patch("/api/streams/door", json={"paused": paused})
            assert (reply.json()["state"] == "paused") == paused
        await reaches(http, door="down")
        changes = [http.post("/api/streams", json={"name": "yard", "url": NOWHERE}) for _ in range(3)]
        assert sorted(reply.status_code for reply in await asyncio.gather(*changes)) == [201, 409, 409]


async def test_what_can_not_be_done_is_refused_with_its_cause(tmp_path):
    settings = load_settings(data=tmp_path, streams={"door": {"url": NOWHERE}, "yard": {"fps": 2}})
    refusals = [
        ("POST", "", {"name": "door", "url": NOWHERE}, "already"),
        ("POST", "", {"name": "../up", "url": NOWHERE}, "name: "),
        ("POST", "", {"name": "new"}, "url"),
        ("POST", "", {"name": "new", "url": str(tmp_path / "a.mp4")}, "network address"),
        ("POST", "", {"name": "new", "url": f"file://{tmp_path}/a.mp4"}, "network address"),
        ("POST", "", {"name": "new", "url": NOWHERE, "record_url": "a.mp4"}, "record_url"),
        ("POST", "", {"name": "new", "url": NOWHERE, "subtitles": "a.srt"}, "local file"),
        ("POST", "", {"name": "new", "url": NOWHERE, "fsp": 2}, "fsp: unknown key"),
        ("POST", "", {"name": "yard", "url": NOWHERE, "fps": 3}, "the settings define it"),
        ("PATCH", "/door", {"url": NOWHERE}, "paused, not changed"),
        ("DELETE", "/door", None, "paused, not removed"),
        ("PATCH", "/dor", {"paused": True}, "The live streams are: door"),
    ]
    async with connect(settings, workers=ScriptedWorkers()) as client:
        for method, path, body, cause in refusals:
            with pytest.raises(InputError, match=cause) as refused:
                await client.request(method, f"/api/streams{path}", json=body)
            assert PASSWORD not in str(refused.value)
    assert not (tmp_path / "streams.json").exists()


async def test_a_removed_stream_keeps_its_masks_and_loses_its_address(tmp_path):
    settings = load_settings(data=tmp_path, streams={"door": {"fps": 2}})
    async with open_service(settings, ScriptedWorkers()) as service:
        await service.registry.add("door", {"url": NOWHERE, "masks": [SQUARE], "max_side": 200})
        await service.registry.change("door", {"max_side": None})
        await service.registry.remove("door")
    async with open_service(settings, ScriptedWorkers()) as service:
        door = service.resources.settings.stream("door")
    assert (door.url, len(door.masks), door.fps, door.max_side) == (None, 1, 2, 960)
    assert PASSWORD not in (tmp_path / "streams.json").read_text()


async def test_a_stream_of_the_settings_takes_zones_unless_the_settings_give_them(tmp_path):
    settings = load_settings(data=tmp_path, streams={"door": {"url": NOWHERE}}, defaults={"masks": [SQUARE]})
    async with connect(settings, workers=ScriptedWorkers()) as client:
        await client.request("PATCH", "/api/streams/door", json={"zones": {"step": SQUARE}})
        with pytest.raises(InputError, match="masks: the settings define it"):
            await client.request("PATCH", "/api/streams/door", json={"masks": []})
    async with connect(settings, workers=ScriptedWorkers()) as client:
        [door] = (await client.request("GET", "/api/streams")).json()["items"]
    assert (door["zones"], door["masks"], door["added"]) == ({"step": SQUARE}, [SQUARE], False)


def test_the_command_sets_streams_up_for_the_next_start(tmp_path):
    def streams(*words):
        return framelore("streams", *words, "--data", tmp_path / "data", "--json")

    assert json.loads(streams("add", "door", NOWHERE).stdout)["added"]
    assert json.loads(streams("pause", "door").stdout)["state"] == "paused"
    misplaced = streams("remove", NOWHERE)
    assert misplaced.returncode == 2 and PASSWORD not in misplaced.stderr
