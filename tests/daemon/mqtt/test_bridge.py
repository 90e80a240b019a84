"""The bridge against a real broker, with scripted streams."""

import asyncio
import json
import re
import ssl
import subprocess
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import aiomqtt
import pytest
from jinja2 import Template
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from structlog.testing import capture_logs

from framelore.config.errors import InputError
from framelore.daemon.core.parsing import MAX_MESSAGE_BYTES
from framelore.daemon.delivery import deliveries
from framelore.daemon.mqtt import bridge
from framelore.daemon.mqtt.client import MAX_INCOMING_BYTES
from framelore.memory.states.history import ZoneExample, ZoneState
from tests.daemon.alerts.carriers import Listener, alert, delivering, until
from tests.needs import ROOT, program
from tests.servers.certificates import certificate
from tests.servers.mosquitto import Mosquitto

pytestmark = pytest.mark.real

WATCHES = {"visitor": {"exact": "hello"}}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name in ("FIRST_RETRY_SECONDS", "UPDATE_EVERY_SECONDS", "LISTENERS_RETURN_SECONDS", "RETRY_REFUSED_SECONDS"):
        monkeypatch.setattr(bridge, name, 0.05)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def stream(**present):
    return SimpleNamespace(state="live", present=present, motion=None)


def entities(listener):
    return {topic: json.loads(config) for topic, config in listener.latest().items() if topic.endswith("/config")}


async def retained(broker):
    async with Listener(broker) as newcomer:
        await newcomer.client.publish("last", "last", qos=1)
        await newcomer.sees("last", b"last")
    return {topic: payload for topic, payload in newcomer.latest().items() if topic != "last"}


@pytest.mark.parametrize("version", ["5", "3.1.1"])
async def test_tls_a_password_and_a_prefix(tmp_path, data, version):
    authority = certificate(tmp_path, "authority")
    crt, passwords = certificate(tmp_path, "server", authority), tmp_path / "passwords"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", passwords, "me", "p@ss/s3cret"], check=True)
    with Mosquitto(
        tmp_path, f"certfile {crt}", f"keyfile {crt.with_suffix('.key')}", f"password_file {passwords}"
    ) as broker:
        url = f"mqtts://me:p%40ss%2Fs3cret@127.0.0.1:{broker.port}"
        right = {"url": url, "ca_file": authority, "prefix": "home/cams", "version": version}
        for wrong, cause in [({"ca_file": None}, "certificate"), ({"url": url.replace("p%40", "q")}, "authorized")]:
            with capture_logs() as logs:
                async with delivering(data, mqtt=right | wrong):
                    await until(lambda: any(cause in entry.get("cause", "") for entry in logs))  # noqa: B023
            assert "s3cret" not in str(logs)
        tls = ssl.create_default_context(cafile=authority)
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        async with Listener(broker, username="me", password="p@ss/s3cret", tls_context=tls) as listener:
            async with delivering(data, {"door": stream()}, mqtt=right, watches=WATCHES) as service:
                await service.outbox.post(alert("a"), b"jpeg")
                await until(lambda: listener.on("home/cams/alerts/visitor"))
                await listener.client.publish("home/cams/ask", "{")
                assert (await until(lambda: listener.json_on("home/cams/answer")))[0]["status"] == "error"
            await listener.sees("home/cams/status", b"offline")
    order = [message.topic.value for message in listener.messages if "/alerts/" in message.topic.value]
    assert order == ["home/cams/alerts/visitor/image", "home/cams/alerts/visitor"]
    assert listener.on("home/cams/status") == [b"online", b"offline"] and not listener.on("framelore/#")
    assert all(re.fullmatch(r"homeassistant(/[\w-]+){3}/config", topic, re.ASCII) for topic in entities(listener))


async def test_alerts_that_come_together_each_keep_their_own_picture_until_it_is_forgotten(tmp_path, data):
    def on_the_phone(sent):
        """What the manual's recipe names, as Home Assistant would serve it once all have come."""
        if not (link := Template(recipe).render(alert=sent)):
            return None
        (topic,) = [
            config["image_topic"]
            for config in entities(listener).values()
            if link == f"/api/image_proxy/image.{config['device']['name']} {config['name']}".lower().replace(" ", "_")
        ]
        return listener.latest().get(topic)

    recipe = re.search(r'image: "(.*)"', (ROOT / "docs/home-assistant.md").read_text())[1]
    update = alert("door", "update").model_copy(update={"revision": 1})
    posted = [(alert("door"), b"door"), (alert("yard"), b"yard"), (alert("cat", watch="cat"), b"cat")]
    posted += [(update, b"door again"), (alert("bare"), None)]
    watches = {**WATCHES, "cat": {"exact": "meow"}}
    with Mosquitto(tmp_path) as broker:
        async with Listener(broker) as listener, delivering(data, mqtt={"url": broker.url}, watches=watches) as service:
            for one in posted:
                await service.outbox.post(*one)
            await until(lambda: len(listener.on("framelore/alerts/+")) == len(posted))
            sent = listener.json_on("framelore/alerts/+")
            assert [on_the_phone(one) for one in sent] == [b"door again", b"yard", b"cat", b"door again", None]
            assert listener.latest()["framelore/alerts/visitor/image"] == b"door again"
            assert not [topic for topic in await retained(broker) if topic.startswith("framelore/pictures/")]

            await service.forgetter.ledger.note_stale_pictures("an order")
            await until(lambda: not any(map(on_the_phone, sent)))


async def test_a_ca_file_that_is_none_is_a_settings_error(tmp_path, data):
    (tmp_path / "notes").write_text("hello")
    async with delivering(data) as service:
        for name, cause in [("notes", "no certificate"), ("missing", "No such file")]:
            wrong = type(service.resources.settings.mqtt)(url="mqtts://127.0.0.1", ca_file=tmp_path / name)
            settings = service.resources.settings.model_copy(update={"mqtt": wrong})
            with pytest.raises(InputError, match=f"mqtt.ca_file: .*{cause}"):
                deliveries(SimpleNamespace(resources=SimpleNamespace(settings=settings), outbox=service.outbox))


async def test_a_broken_connection_leaves_the_last_will_and_is_made_again(tmp_path, data):
    wires = []

    async def carry(reader, writer):
        with suppress(ConnectionError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
        writer.close()

    async def relay(reader, writer):
        from_broker, to_broker = await asyncio.open_connection("127.0.0.1", broker.port)
        wires.append(to_broker)
        await asyncio.gather(carry(reader, to_broker), carry(from_broker, writer))

    with Mosquitto(tmp_path) as broker:
        async with await asyncio.start_server(relay, "127.0.0.1", 0) as cable, Listener(broker) as listener:
            async with delivering(data, mqtt={"url": f"mqtt://127.0.0.1:{cable.sockets[0].getsockname()[1]}"}):
                await listener.sees("framelore/status", b"online")
                wires[0].close()
                await until(lambda: listener.on("framelore/status") == [b"online", b"offline", b"online"])
            await until(lambda: wires[-1].is_closing())


@pytest.mark.parametrize("version", ["5", "3.1.1"])
async def test_a_picture_that_the_broker_will_not_take_holds_up_no_alert(tmp_path, data, version):
    with Mosquitto(tmp_path, "allow_anonymous true", "max_packet_size 20000") as broker:
        settings = {"url": broker.url, "version": version}
        async with Listener(broker) as listener, delivering(data, mqtt=settings) as service:
            await service.outbox.post(alert("large"), bytes(50_000))
            await service.outbox.post(alert("small"), b"jpeg")
            await until(lambda: len(listener.on("framelore/alerts/visitor")) == 2)
            assert listener.on("framelore/alerts/visitor/image") == [b"jpeg"]
            assert b'stage="alert_pictures",stream=""} 1.0' in service.metrics.render()


async def test_an_alert_that_the_access_list_refuses_waits_until_that_is_mended(tmp_path, data):
    def refused():
        return [entry["topic"] for entry in logs if entry.get("cause") == "Not authorized"]

    (access := tmp_path / "access").write_text("topic read #\ntopic write framelore/status\n")
    with Mosquitto(tmp_path, "allow_anonymous true", f"acl_file {access}") as broker, capture_logs() as logs:
        async with Listener(broker) as listener, delivering(data, mqtt={"url": broker.url}, watches=WATCHES) as service:
            await service.outbox.post(alert("a"), b"jpeg")
            await until(lambda: "framelore/alerts/visitor" in refused())
            assert await service.outbox.waiting() == {"mqtt": 1}
            assert b'stage="mqtt",stream=""} 0.0' not in service.metrics.render()
            access.write_text("topic readwrite #\n")
            broker.reload()
            assert (await until(lambda: listener.json_on("framelore/alerts/visitor")))[0]["id"] == "a"
            assert listener.on("framelore/status") == [b"online"], "the connection held"
    assert len(refused()) == len(set(refused())) and "framelore/watches/visitor/state" in refused()


async def test_the_limits_that_a_broker_states_are_kept_and_it_is_told_of_ours(tmp_path, data):
    def errors():
        return [answer["error"] for answer in listener.json_on("framelore/answer")]

    limits = ["max_packet_size 3000", "max_inflight_messages 1", "allow_zero_length_clientid false"]
    with Mosquitto(tmp_path, "allow_anonymous true", *limits) as broker:
        async with Listener(broker, identifier="me") as listener, delivering(data, mqtt={"url": broker.url}) as service:
            await listener.sees("framelore/status", b"online")
            await service.outbox.post(alert("long").model_copy(update={"text": "a" * 3000}), None)
            await service.outbox.post(alert("short"), None)
            # The answer repeats the question.
            await listener.client.publish("framelore/ask", json.dumps({"question": "a " * 1450, "streams": ["none"]}))
            for _ in range(10):
                await listener.client.publish("framelore/ask", "{")
            await until(lambda: len(errors()) == 11 and listener.on("framelore/alerts/visitor"))
            assert sum("at most 3000 bytes" in error for error in errors()) == 1
            assert [sent["id"] for sent in listener.json_on("framelore/alerts/visitor")] == ["short"]
            assert b'stage="alerts",stream=""} 1.0' in service.metrics.render()
            assert listener.on("framelore/status") == [b"online"], "the connection held"
    with Mosquitto(tmp_path) as broker:
        async with Listener(broker) as listener, delivering(data, mqtt={"url": broker.url}):
            await listener.sees("framelore/status", b"online")
            for question in ("a" * MAX_INCOMING_BYTES, "a" * (MAX_MESSAGE_BYTES + 1), "a" * 4001, "[" * 5000):
                await listener.client.publish("framelore/ask", question, qos=1)
            await until(lambda: any("nested" in error for error in errors()))
            assert len(errors()) == 3 and "bytes" in errors()[0] and "4000 characters" in errors()[1]


async def test_a_refused_subscription_is_logged_and_a_silent_broker_is_hung_up_on(data, monkeypatch):
    monkeypatch.setattr(bridge, "REPLY_SECONDS", 0.5)
    hung_up = []

    async def broker(reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError), closing(writer):
            first = await reader.read(1000)
            if not hung_up:
                return hung_up.append(first + await reader.read())
            writer.write(b"\x20\x02\0\0")
            subscribe = await reader.read(1000)
            writer.write(b"\x90\x06" + subscribe[2:4] + b"\x80\1\1\1")
            await reader.read()

    async with await asyncio.start_server(broker, "127.0.0.1", 0) as server:
        url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with capture_logs() as logs:
            async with delivering(data, mqtt={"url": url, "version": "3.1.1", "discovery": False}):
                assert (await until(lambda: [one["topics"] for one in logs if "topics" in one]))[0] == ["framelore/ask"]
    assert hung_up[0].endswith(b"\xe0\0"), "DISCONNECT"


async def test_a_watch_that_cannot_be_read_shows_its_error(tmp_path, data):
    def states():
        return listener.json_on("framelore/watches/lost/state")

    with Mosquitto(tmp_path) as broker:
        async with Listener(broker) as listener:
            watches = {"lost": {"exact": "hello", "streams": ["nowhere"]}}
            async with delivering(data, mqtt={"url": broker.url}, watches=watches) as service:
                await service.watches.meanings.prepare()
                await until(lambda: states() and states()[-1]["error"])
                kept = await retained(broker)
    assert "nowhere" in json.loads(kept["framelore/watches/lost/state"])["error"]
    problem, active = (
        json.loads(kept[f"homeassistant/binary_sensor/framelore_watch_lost/{key}/config"])
        for key in ("problem", "active")
    )
    for state, shown in [(states()[-1], ["ON", "offline"]), (states()[-1] | {"error": None}, ["OFF", "online"])]:
        templates = problem["value_template"], active["availability"][1]["value_template"]
        assert [Template(one).render(value_json=state) for one in templates] == shown


async def test_commands_need_the_setting_and_retained_ones_are_ignored(tmp_path, data):
    def enabled():
        return [state["enabled"] for state in listener.json_on("framelore/watches/visitor/state")]

    def refusals():
        return [entry["cause"] for entry in logs if "refused" in entry["event"]]

    with Mosquitto(tmp_path) as broker, capture_logs() as logs:
        async with Listener(broker) as listener:
            publish = listener.client.publish
            async with delivering(data, mqtt={"url": broker.url}, watches=WATCHES):
                await listener.sees("framelore/status", b"online")
                await publish("framelore/watches/visitor/set", "OFF", retain=True)
                assert "mqtt.control" in (await until(refusals))[0]
                assert not listener.on("homeassistant/switch/#")
            await listener.sees("framelore/status", b"offline")
            await publish("framelore/ask", "{ stale", retain=True, qos=1)
            async with delivering(data, mqtt={"url": broker.url, "control": True}, watches=WATCHES) as service:
                await listener.sees("framelore/status", b"online")
                await publish("framelore/ask", "", retain=True)
                for topic, payload in [("watches/visitor", b"\xff"), ("watches/nobody", "ON"), ("streams/no", "OFF")]:
                    await publish(f"framelore/{topic}/set", payload)
                await until(lambda: len(refusals()) == 4)
                assert service.watches.row("visitor").enabled and not listener.on("framelore/answer")
                await publish("framelore/watches/visitor/set", "off")
                await until(lambda: enabled()[-1] is False)
                await publish("framelore/watches/visitor/set", "ON")
                await until(lambda: enabled()[-1] is True)


async def test_an_answer_never_goes_where_it_would_pass_for_something_else(tmp_path, data):
    taken = ["framelore/alerts/a", "framelore/watches/a/set", "framelore/status", "homeassistant/sensor/a/config"]
    taken.append("framelore/pictures/1")
    with Mosquitto(tmp_path) as broker:
        async with (
            Listener(broker, protocol=aiomqtt.ProtocolVersion.V5) as listener,
            delivering(data, mqtt={"url": broker.url}),
        ):
            await listener.sees("framelore/status", b"online")
            for topic in taken:
                properties = Properties(PacketTypes.PUBLISH)
                properties.ResponseTopic = topic
                await listener.client.publish("framelore/ask", "{", properties=properties)
            await until(lambda: len(listener.on("framelore/answer")) == len(taken))


async def test_home_assistant_is_told_what_there_is_and_again_when_it_starts(tmp_path, data):
    door, now = stream(), time.time()
    with Mosquitto(tmp_path) as broker:
        async with delivering(data) as service:
            moment = {"stream": "door", "zone": "gate", "start": now - 5, "end": now, "known_at": now}
            examples = [ZoneExample(id=state, state=state, **moment) for state in ("open", "shut")]
            await service.resources.store.put([*examples, ZoneState(id="held", state="open", **moment)])
        flags = {"mqtt": {"url": broker.url, "control": True}, "watches": WATCHES}
        flags["streams"] = {"door": {"zones": {"gate": [[0, 0], [1, 0], [1, 1]]}}}
        async with Listener(broker) as listener, delivering(data, {"door": door}, lambda: now, **flags):
            await listener.sees("framelore/streams/door/zones/gate", b"open")
            door.present = {"person": 2, "a/b {{ 1 }} #": 1}
            await listener.sees("framelore/streams/door/present/person", b"2")
            await listener.sees("framelore/streams/door/present/a%2Fb {{ 1 }} %23", b"1")
            door.present, now = {}, now + 3600
            await listener.sees("framelore/streams/door/present/a%2Fb {{ 1 }} %23", b"0")
            await listener.sees("framelore/streams/door/zones/gate", b"unknown")

            announced, held = entities(listener), await retained(broker)
            assert sorted(topic.split("/")[1] for topic in announced) == [
                *["binary_sensor"] * 5, *["event"] * 2, *["image"] * 21, "select", *["sensor"] * 4, *["switch"] * 2,
            ]  # fmt: skip
            assert len({config["unique_id"] for config in announced.values()}) == len(announced)
            assert announced["homeassistant/sensor/framelore_stream_door/zone_gate/config"]["options"] == [
                "open",
                "shut",
            ]
            for topic, config in announced.items():
                assert re.fullmatch(r"homeassistant(/[\w-]+){3}/config", topic, re.ASCII) and topic in held
                assert held[config["availability"][0]["topic"]] == b"online"
                assert "{{ 1 }}" not in config.get("value_template", "")
                assert topic.split("/")[1] in ("event", "image") or config["state_topic"] in held

            listener.messages.clear()
            await listener.client.publish("homeassistant/status", "online")
            await until(lambda: entities(listener) == announced)


async def test_what_is_removed_leaves_the_broker_also_if_the_broker_or_the_daemon_was_away(tmp_path, data):
    def about(name, topics):
        return [topic for topic in topics if name in topic]

    with Mosquitto(tmp_path, "allow_anonymous true", "persistence true", f"persistence_location {tmp_path}/") as broker:
        live = {"door": stream(cat=1), "yard": stream(), "shed": stream()}
        async with Listener(broker) as listener:
            async with delivering(data, live, mqtt={"url": broker.url}, watches=WATCHES) as service:
                await service.outbox.post(alert("a"), b"jpeg")
                await until(lambda: listener.on("framelore/alerts/visitor"))
                del service.live["shed"]
                await until(lambda: not about("shed", listener.latest()))
                held = await retained(broker)
                assert held["framelore/alerts/visitor/image"] == b"jpeg" and about("yard", held)
                await asyncio.to_thread(broker.stop)
                del service.live["yard"]
            await asyncio.to_thread(broker.start)
        async with Listener(broker) as listener:
            await until(lambda: about("yard", listener.latest()))
            async with delivering(data, {"door": stream()}, mqtt={"url": broker.url}):
                await listener.sees("framelore/streams/door/present/cat", b"0")
                held = await retained(broker)
    assert not about("yard", held) + about("shed", held) + about("visitor", held)
    assert "homeassistant/sensor/framelore_stream_door/count_cat/config" in held
