"""Teaching a zone's states over the routes, on a film of a small gate."""

import json
import shutil
from contextlib import asynccontextmanager

import av
import cv2
import numpy as np
import pytest

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from tests.daemon.alerts.carriers import Hook, until
from tests.daemon.running import eventually, pictures_in, serving
from tests.scripted import ScriptedWorkers

FPS = 2
ZONES = {"gate": [(0.6, 0.4), (0.75, 0.4), (0.75, 0.7), (0.6, 0.7)]}
STREAM = {"zones": ZONES, "stages": ["key_frames"], "fps": FPS}
# c: closed, o: open, p: someone before it, d: closed at dusk. One a second.
STORY = "cccccoooooppooocccddddddcccppppppppppccccooooo"
SPELLS = [("closed", 0), ("open", 5), ("closed", 15), ("unknown", 27), ("closed", 37), ("open", 41)]


def film(path, story):
    random = np.random.default_rng(0)
    yard = cv2.resize(random.integers(120, 200, (9, 16, 3), np.uint8), (480, 272), interpolation=cv2.INTER_CUBIC)
    noise = random.normal(0, 3, (5, *yard.shape)).astype(np.float32)
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", FPS, {"g": "4", "tune": "zerolatency"}, width=480, height=272)
        for index, scene in enumerate("".join(scene * FPS for scene in story)):
            image = yard.copy()
            for x in np.linspace(298, 308 if scene == "o" else 350, 6):
                cv2.line(image, (int(x), 122), (int(x), 178), (30, 50, 30), 3)
            if scene == "p":
                cv2.ellipse(image, (324, 160), (40, 80), 0, 0, 360, (170, 20, 30), -1)
                cv2.circle(image, (324, 130), 18, (230, 190, 160), -1)
            noisy = image * np.float32(0.45 if scene == "d" else 1) + noise[index % len(noise)]
            container.mux(video.encode(av.VideoFrame.from_ndarray(noisy.clip(0, 255).astype(np.uint8))))
        container.mux(video.encode())
    return path


def thumbnails(images):
    rows = np.array([cv2.resize(image, (8, 8), interpolation=cv2.INTER_AREA).ravel() for image in images], np.float32)
    rows -= rows.mean(axis=1, keepdims=True) - 1
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def scripted(otherwise=None):
    return ScriptedWorkers(otherwise, embed_images=thumbnails, embed_appearance=thumbnails, labels=lambda: ["person"])


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    return film(tmp_path_factory.mktemp("gate") / "gate.mp4", STORY)


@asynccontextmanager
async def replayed(folder, file, workers, **request):
    settings = load_settings(data=folder / "data", streams={"yard": STREAM})
    async with connect(settings, create=True, workers=workers) as client:
        await replay(client, file, **request)
        yield client


async def replay(client, file, **request):
    reports = client.replay({"files": [str(file)], "name": "yard", "questions": [], **request})
    return [report async for report in reports if report.get("type") not in ("progress", "notice")]


async def teach(client, state, *at, **fields):
    lesson = {"stream": "yard", "zone": "gate", "state": state, "at": at, **fields}
    return (await client.request("POST", "/api/states", json=lesson)).json()


async def timeline(client):
    return (await client.request("GET", "/api/timeline", params={"kind": "state"})).json()["items"]


async def spells(client):
    return [(row["state"], round(row["offset"])) for row in await timeline(client)]


async def test_teaching_fills_in_the_past_and_withdrawing_takes_it_back(tmp_path, story):
    workers = scripted()
    async with replayed(tmp_path, story, workers) as client:
        assert "second state" in (await teach(client, "Closed", 1))["problem"]
        taught = await teach(client, "open", 7)
        assert (taught["state"], taught["problem"], taught["filling"]) == ("open", None, False)
        assert await spells(client) == SPELLS
        assert sum(call.skill == "appearance" for call in workers.calls) < len(STORY) / 2
        exported = map(json.loads, (await client.request("GET", "/api/export")).text.splitlines())
        assert [row["state"] for row in exported if row["kind"] == "zonestate"] == [state for state, _ in SPELLS]

        (example,) = (await teach(client, "blocked", 30))["states"]["blocked"]
        assert ("blocked", 27) in await spells(client)
        await client.request("DELETE", "/api/states/yard/gate", params={"example": example["id"]})
        assert await spells(client) == SPELLS
        await client.request("DELETE", "/api/states/yard/gate", params={"state": "open"})
        assert await spells(client) == []
        await client.request("DELETE", "/api/states/yard/gate")
        assert (await client.request("GET", "/api/states")).json() == {"items": [], "next": None}


async def test_a_mistaken_lesson_is_refused_with_its_cause(tmp_path, story):
    async with replayed(tmp_path, story, scripted()) as client:
        await teach(client, "closed", 1)
        for state, at, fields, cause in [
            ("open", [7], {"zone": "door"}, "no zone named 'door'. Its zones are: gate"),
            ("open", [7], {"stream": "shed"}, "no stream named 'shed'"),
            ("open", [7, 500], {}, "ends at 46"),
            ("open", [7, "2001-01-01T00:00:00Z"], {}, "no picture is held"),
            ("open", [7, 16], {}, "looks the same at 16 s as at 1 s"),
            ("unknown", [7], {}, "Choose another name"),
            ("{{x}}", [7], {}, "a name has"),
        ]:
            with pytest.raises(InputError, match=cause):
                await teach(client, state, *at, **fields)
        with pytest.raises(InputError, match="no state 'open'"):
            await client.request("DELETE", "/api/states/yard/gate", params={"state": "open"})


async def test_the_real_embedder_follows_a_later_recording_after_the_taught_one_is_gone(tmp_path, story, real_workers):
    workers = ScriptedWorkers(real_workers, embed_images=thumbnails, labels=lambda: ["person"])
    first = film(tmp_path / "first.mp4", "ccccoooo")
    async with replayed(tmp_path, first, workers) as client:
        await teach(client, "closed", 1)
        (example,) = (await teach(client, "open", 6))["states"]["open"]
    first.unlink()
    later = shutil.copy(story, tmp_path / "later.mp4")
    async with connect(load_settings(data=tmp_path / "data", streams={"yard": STREAM}), workers=workers) as client:
        start = (await client.request("GET", "/api/streams")).json()["items"][0]["end"]
        questions = [{"question": "Is the gate open?", "at": 8 + at} for at in (6.5, 7.5, 11.5, 20, 35)]
        request = {"files": [str(later)], "name": "yard", "start": start, "questions": questions}
        values = [report["value"] async for report in client.replay(request) if "status" in report]
        assert values == [False, True, True, False, None]
        assert (await spells(client))[2:] == [(state, 8 + second) for state, second in SPELLS]
        for frame in (example["frame"], (await timeline(client))[1]["frame"]):
            assert pictures_in((await client.request("GET", frame)).content) == 1


async def test_a_live_stream_is_followed_and_watched_until_its_states_are_withdrawn(tmp_path, real_workers):
    lessons, live = film(tmp_path / "lessons.mp4", "oooocccc"), film(tmp_path / "live.mp4", "cccc" + "o" * 236)
    async with replayed(tmp_path, lessons, scripted(), start="2026-03-01T08:00:00Z") as client:
        await teach(client, "open", 1)
        await teach(client, "closed", 6)
    flags = {"streams": {"yard": {**STREAM, "url": str(live)}}, "watches": {"gate": {"when": "the gate is open"}}}
    async with (
        Hook() as hook,
        serving(
            tmp_path / "data", scripted(real_workers), alerts={"webhooks": {"a": {"url": hook.url}}}, **flags
        ) as http,
    ):

        async def is_open():
            (zone,) = (await http.get("/api/states")).json()["items"]
            return zone["state"] == "open"

        await eventually(is_open)
        await until(lambda: hook.taken)
        await http.delete("/api/states/yard/gate", params={"state": "closed"})
        await until(lambda: hook.taken[1:])
        assert "second state" in (await http.get("/api/watches")).json()["items"][0]["error"]
    start, end = hook.taken
    assert (start["zone"], start["phase"], end["phase"], end["id"]) == ("gate", "start", "end", start["id"])
    assert start["evidence"][0]["frame"]
