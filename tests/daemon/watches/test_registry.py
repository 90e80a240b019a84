"""Watches and scheduled questions, as the daemon keeps them."""

import asyncio
import json
import time
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

import pytest
import websockets

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.models.skills import Box, Detection
from tests.daemon.alerts.carriers import Hook, until
from tests.daemon.running import PATIENCE, delivered, eventually, framelore, pictures_in, serving, socket_url, states
from tests.ingest.films import H264, ffmpeg, film
from tests.ingest.stage import Stage
from tests.scripted import ScriptedWorkers


async def listed(http):
    return {row["name"]: row for row in (await http.get("/api/watches")).json()["items"]}


@pytest.mark.usefixtures("nothing_shed")
async def test_an_occurrence_fires_once_over_a_restart_and_ends_when_its_watch_is_switched_off(tmp_path, real_workers):
    def detect(image):
        return [Detection("dog", 0.99, Box(0.25, 0.25, 0.5, 0.75))] if image[64, 72, 0] > 200 else []

    def door(dog_comes):
        scene = f"color=gray:s=192x128:r=5,drawbox=48:32:48:64:red:fill:enable='gte(t,{dog_comes})'"
        ffmpeg("-f", "lavfi", "-i", scene, "-t", 2 * PATIENCE, *H264, path := tmp_path / f"{dog_comes}.mp4")
        return {"door": {"url": str(path), "stages": ["sightings"]}}

    workers = Stage(looks_like="dog", detect=detect, chance_of_yes=lambda *_: 0.99).models.workers
    workers.otherwise = real_workers
    async with Hook() as hook:
        flags = {"streams": door(dog_comes=4), "alerts": {"webhooks": {"phone": {"url": hook.url}}}}
        async with serving(tmp_path / "data", workers, **flags) as http, websockets.connect(socket_url(http)) as socket:
            await socket.send('{"type": "subscribe"}')
            made = await http.post("/api/watches", json={"name": "dog", "when": "there is a dog", "streams": ["door"]})
            assert made.status_code == 201 and "dog" in made.json()["understood"]
            async with asyncio.timeout(PATIENCE):
                while (alert := json.loads(await socket.recv()))["type"] != "alert":
                    pass
            assert (alert["watch"], alert["phase"], alert["stream"], alert["label"]) == ("dog", "start", "door", "dog")
            shown = alert["evidence"][0]
            clip_start = float(parse_qs(urlsplit(shown["clip"]).query)["start"][0])
            assert clip_start < datetime.fromisoformat(alert["time"]).timestamp() - 3
            assert pictures_in((await http.get(shown["clip"])).content) > 1
            await eventually(lambda: metrics_with(http, 'framelore_watch_active{stream="door",watch="dog"} 1.0'))
            await delivered(http)

        flags["streams"] = door(dog_comes=0)
        for segment in (tmp_path / "data").glob("clips/door/*"):
            segment.unlink()
        async with serving(tmp_path / "data", workers, **flags) as http:
            assert pictures_in((await http.get(shown["frame"])).content) == 1
            await eventually(lambda: metrics_with(http, 'framelore_present{label="dog",stream="door"} 1.0'))
            await eventually(lambda: metrics_with(http, 'framelore_watch_active{stream="door",watch="dog"} 1.0'))
            assert (await http.patch("/api/watches/dog", json={"enabled": False})).json()["active"] == []
            await until(lambda: hook.taken and hook.taken[-1]["phase"] == "end")
            await delivered(http)

        async with serving(tmp_path / "data", workers, **flags) as http:
            assert (await listed(http))["dog"]["enabled"] is False
            assert (await http.delete("/api/watches/dog")).status_code == 204
            assert await listed(http) == {} and 'watch="dog"' not in (await http.get("/metrics")).text
    assert [(told["id"], told["phase"]) for told in hook.taken] == [(alert["id"], "start"), (alert["id"], "end")]


async def metrics_with(http, line):
    text = (await http.get("/metrics")).text
    return line in text and text


async def test_a_watch_of_the_settings_hears_the_last_words_of_a_stream(tmp_path, real_workers):
    (tmp_path / "a.srt").write_text("1\n00:00:02,500 --> 00:00:02,900\nEvacuate!\n")
    news = {"url": str(film(tmp_path / "a.mp4", 3, *H264)), "stages": ["speech"]}
    watches = {"alarm": {"exact": "evacuate"}, "lost": {"exact": "evacuate", "streams": ["nowhere"]}}
    async with Hook() as hook:
        flags = {"streams": {"news": news}, "watches": watches, "alerts": {"webhooks": {"phone": {"url": hook.url}}}}
        async with serving(tmp_path / "data", real_workers, **flags) as http:
            await until(lambda: len(hook.taken) == 2)
            assert "nowhere" in (await listed(http))["lost"]["error"]
            assert (await http.delete("/api/watches/alarm")).status_code == 409
            assert await states(http) == {"news": "ended"}
    assert [(told["watch"], told["phase"]) for told in hook.taken] == [("alarm", "start"), ("alarm", "end")]


async def test_a_scheduled_question_is_answered_when_due_and_once_for_all_that_were_missed(sample_data, real_workers):
    ahead = 0

    def clock():
        return time.time() + ahead

    # The latest time that can be due is half a day from the clock, whenever the test runs.
    schedule = datetime.fromtimestamp(clock() + 12 * 3600).strftime("%H:%M")
    async with Hook() as hook:
        flags = {"clock": clock, "alerts": {"webhooks": {"phone": {"url": hook.url}}}}
        async with serving(sample_data, real_workers, **flags) as http:
            body = {"name": "cats", "ask": "How many cats have there been?", "schedule": schedule}
            assert schedule in (await http.post("/api/watches", json=body)).json()["understood"]
            ahead = 86400
            await until(lambda: hook.taken)
            await delivered(http)
        ahead = 4 * 86400
        async with serving(sample_data, real_workers, **flags):
            await until(lambda: hook.taken[1:])
    first, second = hook.taken
    assert first["watch"] == "cats" and first["text"].startswith("One cat") and first["evidence"]
    apart = datetime.fromisoformat(second["time"]) - datetime.fromisoformat(first["time"])
    assert round(apart.total_seconds() / 86400) == 3


async def test_a_watch_is_tried_on_a_recording(sample):
    async def tried(**fields):
        return (await sample.request("POST", "/api/watches/test", json=fields)).json()

    cat = await tried(when="a cat appears")
    assert cat["total"] == 1 and cat["items"][0]["evidence"][0]["clip"]
    assert (await tried(when="a cat appears", until=5))["total"] == (await tried(when="a dog appears"))["total"] == 0
    assert (await sample.request("GET", "/api/watches")).json()["items"] == []


@pytest.mark.real
def test_the_command_adds_tries_and_removes_a_watch(sample_data):
    def watch(*words):
        return framelore("watch", *words, "--data", sample_data).stdout

    assert watch("--exact", "satellite OR probe").startswith("satellite-or-probe  on  Fires")
    assert "would have fired once:\n   sample 0:0" in watch("--test", "--name", "satellite-or-probe")
    assert "removed" in watch("--remove", "satellite-or-probe")


async def test_what_is_no_watch_is_refused_with_its_cause_and_changes_nothing(tmp_path):
    settings = load_settings(data=tmp_path, watches={"fixed": {"exact": "fire"}})
    refusals = [
        ("POST", "", {"name": "own", "exact": "fire"}, "already"),
        ("POST", "", {"name": "a/b", "exact": "fire"}, "name: "),
        ("POST", "", {"name": "new"}, "give one of when, exact and ask"),
        ("POST", "", {"name": "new", "exact": "fire", "streams": ["door"]}, "no stream named 'door'"),
        ("POST", "", {"name": "new", "exact": "fire", "cooldown_seconds": -1}, "cooldown_seconds"),
        ("POST", "", {"name": "new", "ask": "Who came?", "schedule": "sometimes"}, "schedule: "),
        ("POST", "", {"name": "new", "ask": "Who came?", "schedule": "8", "hours": "9-17"}, "no hours"),
        ("POST", "/test", {"ask": "Who came?", "schedule": "8"}, "ask it"),
        ("PATCH", "/own", {"hours": "teatime"}, "hours"),
        ("PATCH", "/fixed", {"exact": "smoke"}, "switched off, not changed"),
        ("DELETE", "/other", None, "The watches are: fixed, own"),
    ]
    async with connect(settings, workers=ScriptedWorkers()) as client:
        await client.request("POST", "/api/watches", json={"name": "own", "exact": "flood", "cooldown_seconds": 5})
        await client.request("PATCH", "/api/watches/own", json={"exact": "storm"})
        for method, path, body, cause in refusals:
            with pytest.raises(InputError, match=cause):
                await client.request(method, f"/api/watches{path}", json=body)
    async with connect(settings, workers=ScriptedWorkers()) as client:
        rows = (await client.request("GET", "/api/watches")).json()["items"]
    assert [(row["exact"], row["cooldown_seconds"], row["hours"]) for row in rows] == [
        ("fire", 0, None),
        ("storm", 5, None),
    ]
