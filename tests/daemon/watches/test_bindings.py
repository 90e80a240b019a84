"""A watch follows renames and merges, and shows at once that its subject is gone."""

from contextlib import asynccontextmanager

from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.daemon.watches.registry import FILE_NAME
from framelore.ingest.types.observations import record_id
from framelore.memory.states.history import ZoneState
from framelore.memory.store.store import Store
from framelore.models.skills import Box, Detection
from tests.daemon.alerts.carriers import Hook, until
from tests.daemon.running import eventually, serving
from tests.ingest.films import H264, ffmpeg
from tests.ingest.stage import Stage
from tests.needs import PATIENCE, free_port
from tests.query.street import LABELS, START, seen, watched
from tests.query.watches.yard import RIGHT_HALF, taught
from tests.scripted import scripted_models

LEFT_HALF = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]


async def remember(data, *records):
    async with Store(data, load_settings(data=data)) as store:
        await store.put([record for some in (watched(0, 200, live=True), *records) for record in some])


@asynccontextmanager
async def commands(data, real_workers, **flags):
    """Each use is a restart."""
    workers = scripted_models(real_workers, labels=lambda: LABELS).workers
    async with connect(load_settings(data=data, **flags), workers=workers) as client:

        async def call(method, path, **body):
            reply = await client.request(method, f"/api/{path}", json=body or None)
            return reply.json() if reply.content else None

        yield call


async def row(call):
    (found,) = (await call("GET", "watches"))["items"]
    return found


async def firings(call):
    return (await call("POST", "watches/test", name="w"))["total"]


async def test_a_watch_of_the_settings_follows_a_person_until_she_is_forgotten(tmp_path, real_workers):
    visits = [("person_a", "Maria", 10), ("person_b", None, 70), ("person_c", None, 130)]
    await remember(tmp_path, *(seen("person", at, at + 8, "red", who, name) for who, name, at in visits))
    flags = {"watches": {"w": {"when": "Maria arrives"}}}
    async with commands(tmp_path, real_workers, **flags) as call:
        assert "when Maria arrives" in (await row(call))["understood"] and await firings(call) == 1
        await call("PATCH", "entities/Maria", name="Mary")
        assert "when Mary arrives" in (await row(call))["understood"]
    async with commands(tmp_path, real_workers, **flags) as call:
        assert await firings(call) == 1
        await call("PATCH", "entities/person_b", name="Mrs Lee")
        await call("POST", "entities/Mary/merge", into="person_b")
    async with commands(tmp_path, real_workers, **flags) as call:
        assert "when Mrs Lee arrives" in (await row(call))["understood"] and await firings(call) == 2
        await call("POST", "forget", entity="Mrs Lee", confirm=True)
        stored = (tmp_path / FILE_NAME).read_text()
        assert "person_" not in stored and "Lee" not in stored
        assert "Maria is no longer in the memory" in (await row(call))["error"]
        await call("PATCH", "entities/person_c", name="Maria")
        assert (await row(call))["error"] is None and await firings(call) == 1


def held(state, start, end):
    when = {"stream": "cam", "start": START + start, "end": START + end, "known_at": START + start}
    return [ZoneState(id=record_id(ZoneState, "cam", START + start, "gate"), zone="gate", state=state, **when)]


async def test_a_watch_and_taught_states_follow_a_zone_that_the_settings_rename(tmp_path, real_workers):
    def named(zone, corners=RIGHT_HALF):
        return commands(tmp_path, real_workers, streams={"cam": {"zones": {zone: corners}}})

    await remember(tmp_path, taught("gate", "open", "closed"), held("closed", 0, 50), held("open", 50, 90))
    async with named("gate") as call:
        await call("POST", "watches", name="w", when="the gate opens")
        assert (await row(call))["error"] is None
    async with named("entry") as call:
        assert "On cam, the zone gate is now called entry." in (await row(call))["understood"]
        assert [zone["zone"] for zone in (await call("GET", "states"))["items"]] == ["entry"]
        await call("PATCH", "watches/w", cooldown_seconds=1)
        assert await firings(call) == 1
    async with named("shed", LEFT_HALF) as call:
        assert "no zone entry" in (await row(call))["error"]
    async with named("entry") as call:
        assert (await row(call))["error"] is None
        await call("DELETE", "states/cam/entry?state=open")
        assert "no longer taught" in (await row(call))["error"]


async def test_an_open_alert_outlasts_renames_and_ends_when_its_zone_is_removed(tmp_path, real_workers, nothing_shed):
    def detect(image):
        return [Detection("dog", 0.99, Box(0.15, 0.25, 0.4, 0.75))] if image[64, 52, 0] > 200 else []

    async def watch():
        return (await http.get("/api/watches")).json()["items"][0]

    async def dogs():
        return (await http.get("/api/entities")).json()["items"]

    async def draw(**zones):
        (await http.patch("/api/streams/door", json={"zones": zones})).raise_for_status()

    async def is_active():
        return (await watch())["active"]

    scene = "color=gray:s=192x128:r=5,drawbox=28:32:48:64:red:fill:enable='gte(t,2)'"
    ffmpeg("-f", "lavfi", "-i", scene, "-t", 2 * PATIENCE, *H264, path := tmp_path / "a.mp4")
    workers = Stage(looks_like="dog", detect=detect, chance_of_yes=lambda *_: 0.99).models.workers
    workers.otherwise = real_workers
    async with Hook() as hook:
        streams, alerts = {"door": {"url": str(path), "stages": ["sightings"]}}, {"webhooks": {"a": {"url": hook.url}}}
        async with serving(tmp_path / "data", workers, streams=streams, alerts=alerts) as http:
            await draw(porch=LEFT_HALF)
            dog = f"/api/entities/{(await eventually(dogs))[0]['id']}"
            await http.patch(dog, json={"name": "Rex"})
            (await http.post("/api/watches", json={"name": "w", "when": "Rex is on the porch"})).raise_for_status()
            await until(lambda: hook.taken)
            await http.patch(dog, json={"name": "Max"})
            await draw(step=LEFT_HALF)
            understood = (await watch())["understood"]
            assert "Max is in the zone porch" in understood and "now called step" in understood
            await eventually(is_active)
            assert len(hook.taken) == 1 and 'framelore_watch_broken{watch="w"} 0.0' in (await http.get("/metrics")).text
            await draw()
            assert "no zone step" in (await watch())["error"]
            assert 'framelore_watch_broken{watch="w"} 1.0' in (await http.get("/metrics")).text
            await until(lambda: hook.taken[1:])
    assert [told["phase"] for told in hook.taken] == ["start", "end"]


async def test_a_watch_shows_that_its_stream_was_removed(tmp_path, real_workers):
    async def errors():
        return [one["error"] for one in (await http.get("/api/watches")).json()["items"]]

    await remember(tmp_path)
    cam = {"name": "cam", "url": f"rtsp://127.0.0.1:{free_port()}/cam", "stages": ["speech"]}
    async with serving(tmp_path, real_workers, until="/healthz") as http:

        async def is_added():
            return (await http.post("/api/streams", json=cam)).is_success

        await eventually(is_added)
        await http.post("/api/watches", json={"name": "w", "exact": "fire", "streams": ["cam"]})
        assert await errors() == [None]
        await http.delete("/api/streams/cam")
        assert await errors() == ["There is no live stream named cam."]
        assert await is_added() and await errors() == [None]
