"""What an alert says of its subject, and its updates."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import numpy as np
import pytest

from framelore.daemon.alerts import updates
from framelore.daemon.alerts.history import recorded_start
from framelore.daemon.alerts.publisher import AlertPublisher
from framelore.daemon.forget_preview import ForgetRequest
from framelore.ingest.types.images import from_jpeg
from framelore.query.types.context import Citation
from framelore.query.watches.transitions import Occurrence
from tests.daemon.alerts.carriers import Hook, Listener, delivering, drained, until
from tests.daemon.page.rig import daemon, endless_yard, red_block
from tests.models.served.chat_server import ChatServer, Response, saying
from tests.query.street import LEFT, MIDDLE, START, seen
from tests.query.watches.test_standing import camera
from tests.servers.mosquitto import Mosquitto

COMING = seen("person", 10, 12, "red", path=(LEFT, MIDDLE), present=True)[0]
STAYING = replace(COMING, end=START + 20, attributes={"top": "blue"})
GONE = replace(COMING, end=START + 30, present=False)
VISIT = Occurrence(id="alert.visitor.cam.1", start=START + 11, text="A person arrives.", subject=COMING.id)
BEGINS = VISIT.transition(
    "start", "cam", VISIT.start, VISIT.text, Citation("cam", START + 10, START + 11, "sighting", "")
)
ENDS = VISIT.end("cam", GONE.end, "Over")


@asynccontextmanager
async def publishing(data, **flags):
    async with Hook() as hook, delivering(data, alerts={"webhooks": {"a": {"url": hook.url}}}, **flags) as service:
        await service.resources.store.put([*camera(100), COMING])
        publisher = AlertPublisher(service.resources, service.outbox, service.metrics, time.time)
        yield service, publisher, hook
        await publisher.stop()


def review(seen, false_alarm=False, **options):
    return saying(json.dumps({"seen": seen, "false_alarm": false_alarm}), **options)


def phases(hook):
    return [(told["phase"], told["revision"]) for told in hook.taken]


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(updates, "WAITS_SECONDS", [0.05] * 1000)


async def test_without_updates_there_is_only_a_start_and_an_end_and_no_model_is_asked(tmp_path):
    async with ChatServer(review("")) as server, publishing(tmp_path, served={"url": server.url}) as parts:
        service, publisher, hook = parts
        await publisher.transition("visitor", BEGINS)
        await service.resources.store.put([GONE])
        await publisher.transition("visitor", ENDS)
        start, end = await until(lambda: hook.taken[1:] and hook.taken)
        listed = await recorded_start(service.resources.store, "cam", VISIT.id)
    assert phases(hook) == [("start", 0), ("end", 0)] and not server.requests
    assert (start["text"], end["text"]) == ("A person arrives.", "Over: A person arrives.")
    assert start["evidence"][0]["kind"] == "sighting"
    assert start["description"].startswith("Someone in a red top came from the left")
    assert "20 s" in end["description"] and listed.description == end["description"]


async def test_updates_are_numbered_over_a_restart_and_the_model_holds_up_none(tmp_path):
    replied = asyncio.Event()
    async with ChatServer(review("she waves", after=replied)) as server:
        async with publishing(tmp_path, served={"url": server.url}) as (service, publisher, before):
            await publisher.transition("visitor", BEGINS, updates=True)
            await until(lambda: before.taken and server.requests)
            await service.resources.store.put([STAYING])
            await until(lambda: before.taken[1:])
            await service.resources.store.put([replace(STAYING, end=START + 25)])
            await asyncio.sleep(0.3)
            await drained(service, "webhook.a")
        replied.set()
        async with publishing(tmp_path, served={"url": server.url}) as (service, publisher, after):
            await service.resources.store.put([STAYING])
            await publisher.resume("cam", VISIT)
            await until(lambda: after.taken)
            await service.resources.store.put([GONE])
            await publisher.transition("visitor", ENDS, updates=True)
            await until(lambda: after.taken[2:])
    assert phases(before) + phases(after) == [("start", 0), ("update", 1), ("update", 2), ("update", 3), ("end", 0)]
    assert before.requests[1][1]["idempotency-key"] == f"{VISIT.id}.update.1"
    assert all(told["description"].endswith(". She waves.") for told in after.taken)


async def test_the_model_may_doubt_an_alert_and_sees_no_local_stream(tmp_path):
    async with ChatServer(review("a coat swings on a hook", True)) as server:
        flags = {"served": {"url": server.url}}
        async with publishing(tmp_path / "local", defaults={"local": True}, **flags) as (_, publisher, hook):
            await publisher.transition("visitor", BEGINS, updates=True)
            await until(lambda: hook.taken)
            await asyncio.sleep(0.3)
        assert not server.requests
        async with publishing(tmp_path / "open", **flags) as (_, publisher, hook):
            await publisher.transition("visitor", BEGINS, updates=True)
            start, doubt = await until(lambda: hook.taken[1:] and hook.taken)
    assert (start["doubted"], doubt["doubted"], doubt["text"]) == (False, True, start["text"])
    assert doubt["description"] == "Probably a false alarm. A coat swings on a hook."


async def test_an_absent_server_costs_only_its_update(tmp_path):
    async with (
        ChatServer(Response(503)) as server,
        publishing(tmp_path, served={"url": server.url, "retries": 0}) as on,
    ):
        service, publisher, hook = on
        await publisher.transition("visitor", BEGINS, updates=True)
        await until(service.metrics.dropped.labels("cam", "alert_reviews")._value.get)
        await publisher.transition("visitor", ENDS, updates=True)
        await until(lambda: hook.taken[1:])
    assert phases(hook) == [("start", 0), ("end", 0)]


async def test_forgetting_any_of_the_visit_takes_the_alert_and_its_late_update(tmp_path):
    replied = asyncio.Event()
    async with (
        ChatServer(review("she waves", after=replied)) as server,
        publishing(tmp_path, served={"url": server.url}) as (service, publisher, hook),
    ):
        await publisher.transition("visitor", BEGINS, updates=True)
        await service.resources.store.put([GONE])
        await publisher.transition("visitor", ENDS, updates=True)
        await until(lambda: server.requests and hook.taken[2:])
        await service.forgetter.forget(ForgetRequest(streams=["cam"], since=25.0, until=27.0))
        replied.set()
        await asyncio.sleep(0.5)
        assert await recorded_start(service.resources.store, "cam", VISIT.id) is None
    assert "waves" not in str(hook.taken)


@pytest.mark.real
@pytest.mark.usefixtures("nothing_shed")
async def test_a_broker_gets_a_described_alert_with_its_boxed_picture_while_away_and_none_at_home(tmp_path):
    stream = {"url": str(endless_yard(tmp_path / "yard.mkv")), "stages": ["sightings"]}

    def passed():
        events = listener.json_on("framelore/streams/yard/events")
        return [one["time"] for one in events if (one["kind"], one["phase"]) == ("sighting", "end")]

    with Mosquitto(tmp_path) as broker:
        flags = {"streams": {"yard": stream}, "mqtt": {"url": broker.url}}
        async with Listener(broker) as listener, daemon(tmp_path / "data", **flags) as http:
            (await http.put("/api/mode", json={"mode": "home"})).raise_for_status()
            for name, when in (("dog", "a dog appears while I'm away"), ("always", "a dog appears")):
                (await http.post("/api/watches", json={"name": name, "when": when})).raise_for_status()
            await until(lambda: listener.json_on("framelore/alerts/always")[1:] and passed())
            assert not listener.on("framelore/alerts/dog") and not listener.on("framelore/alerts/dog/image")

            away = (await http.put("/api/mode", json={"mode": "away"})).json()
            alert, *_ = await until(lambda: listener.json_on("framelore/alerts/dog"))
            jpeg, *_ = listener.on("framelore/alerts/dog/image")
            assert (await http.get(alert["picture"])).content == jpeg
            plain = from_jpeg((await http.get(alert["picture"].partition(".box-")[0])).content)
    assert alert["time"] > away["since"] and (alert["phase"], alert["text"]) == ("start", "A dog arrives.")
    assert alert["description"].startswith("A red dog ")
    rows, columns = np.nonzero(np.abs(from_jpeg(jpeg).astype(int) - plain).max(axis=2) > 80)
    drawn = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) / (plain.shape[1::-1] * 2)
    assert np.allclose(drawn, red_block(plain), atol=0.08)
