"""The whole daemon, with real watches, a real Prometheus and a real broker."""

import asyncio
import json
import subprocess

import httpx
import pytest
import websockets

from framelore.daemon.mqtt.bridge import MqttBridge
from framelore.models.client import ModelError
from tests.daemon.alerts.carriers import Hook, Listener, until
from tests.daemon.running import PATIENCE, eventually, pictures_in, serving, socket_url, states
from tests.needs import free_port, program
from tests.scripted import ScriptedWorkers
from tests.servers.mosquitto import Mosquitto
from tests.servers.prometheus import scraping

TOKEN = {"authorization": "Bearer sesame"}
# What Home Assistant waits between its tries.
RECONNECT_SECONDS = 10


def talk(folder, name, seconds):
    """A stream whose subtitles say "ping" every three seconds, so that it needs no model."""
    path = folder / f"{name}.mp4"
    sources = ["-f", "lavfi", "-i", "color=gray:64x64:2", "-f", "lavfi", "-i", "anullsrc=mono:8000"]
    subprocess.run([program("ffmpeg"), "-v", "error", *sources, "-g", "2", "-t", str(seconds), path], check=True)
    cues = (f"00:{second // 60:02}:{second % 60:02}" for second in range(1, seconds, 3))
    path.with_suffix(".srt").write_text("".join(f"1\n{cue},000 --> {cue},500\nping\n\n" for cue in cues))
    return {"url": str(path), "stages": ["speech"]}


def no_model(*_):
    raise ModelError("This test loads none.")


@pytest.mark.real
async def test_prometheus_alerts_on_a_watch_and_on_a_stream_that_is_down_but_not_on_a_pause(tmp_path):
    nowhere = {"url": f"rtsp://127.0.0.1:{free_port()}/camera", "stages": []}
    long = talk(tmp_path, "long", 1500)
    streams = {"talk": long, "paused": long, "ended": talk(tmp_path, "short", 2), "unplugged": nowhere}
    workers = ScriptedWorkers(parse=no_model)
    async with serving(tmp_path / "data", workers, until="/healthz", token="sesame", streams=streams) as http:
        http.headers.update(TOKEN)

        async def fire_briefly(name):
            async def has_fired():
                return f'watch_fired_total{{stream="talk",watch="{name}"}} 1' in (await http.get("/metrics")).text

            watch = {"name": name, "exact": "ping", "streams": ["talk"], "cooldown_seconds": 3600}
            (await http.post("/api/watches", json=watch)).raise_for_status()
            await eventually(has_fired)
            (await http.patch(f"/api/watches/{name}", json={"enabled": False})).raise_for_status()

        async def fired(alert, label):
            """At any time: the first watch's alert may be over before a slow machine has got to the second's."""
            found = await query(f'max_over_time(ALERTS{{alertname="{alert}",alertstate="firing"}}[1h])')
            return {labels[label] for labels in found}

        async def both_watches_alert():
            return await fired("FrameloreWatchActive", "watch") == {"unseen", "later"}

        await fire_briefly("unseen")
        (await http.post("/api/streams", json={"name": "removed", **nowhere})).raise_for_status()
        async with scraping(http.base_url.port, "sesame", tmp_path) as query:
            await eventually(lambda: query('framelore_stream_up{stream="removed"}'))
            for name in ("paused", "unplugged"):
                (await http.patch(f"/api/streams/{name}", json={"paused": True})).raise_for_status()
            (await http.delete("/api/streams/removed")).raise_for_status()
            # It goes down last, so any other would have alerted by the time that it does.
            (await http.post("/api/streams", json={"name": "broken", **nowhere})).raise_for_status()
            await fire_briefly("later")
            await eventually(both_watches_alert)
            assert not await query('max_over_time(framelore_watch_active{watch="unseen"}[1h]) > 0')
            assert await eventually(lambda: fired("FrameloreStreamDown", "stream")) == {"broken"}
            assert len(await query('ALERTS{alertname="FrameloreStreamDown"}')) == 1
        assert await states(http) == {
            "talk": "live", "paused": "paused", "ended": "ended", "unplugged": "paused", "broken": "down",
        }  # fmt: skip


async def test_every_alert_arrives_after_the_broker_and_the_daemon_restart(tmp_path, real_workers, monkeypatch):
    data, hook, deliver = tmp_path / "data", Hook(), MqttBridge._deliver

    async def held_as_on_an_idle_machine(bridge, client, hold):
        """A hold that is longer than the listener's wait ends after it, whatever holds that up."""
        if hold > RECONNECT_SECONDS:
            await until(lambda: listener.client)
        await deliver(bridge, client, hold)

    monkeypatch.setattr(MqttBridge, "_deliver", held_as_on_an_idle_machine)

    async def fire(http, name):
        (await http.post("/api/watches", json={"name": name, "exact": "ping"}, headers=TOKEN)).raise_for_status()
        await until(lambda: name in [alert["watch"] for alert in hook.taken])

    def told(alerts):
        return [(alert["watch"], alert["id"], alert["phase"]) for alert in alerts]

    async def ask():
        listener.messages = [message for message in listener.messages if message.topic.value != "framelore/answer"]
        await listener.client.publish("framelore/streams/talk/ask", 'How many times was "ping" said?')
        return (await until(lambda: listener.json_on("framelore/answer")))[0]

    with Mosquitto(tmp_path) as broker:
        flags = {
            "token": "sesame",
            "streams": {"talk": talk(tmp_path, "talk", 1500)},
            "mqtt": {"url": broker.url, "control": True},
            "alerts": {"public_url": "https://cams.example/", "webhooks": {"steady": {"url": hook.url}}},
        }
        async with hook, Listener(broker, RECONNECT_SECONDS) as listener:
            async with (
                serving(data, real_workers, **flags) as http,
                websockets.connect(socket_url(http), additional_headers=TOKEN) as socket,
            ):
                await socket.send('{"type": "subscribe"}')
                await fire(http, "before")
                async with asyncio.timeout(PATIENCE):
                    while (heard := json.loads(await socket.recv()))["type"] != "alert":
                        pass
                assert told([heard]) == told(hook.taken[:1])
                await until(lambda: listener.on("framelore/alerts/before"))
                assert (await ask())["status"] == "answered"
                await asyncio.to_thread(broker.stop)
                await fire(http, "away")
                await http.delete("/api/watches/away", headers=TOKEN)

            async with serving(data, real_workers, **flags) as http:
                await fire(http, "restarted")
                listener.messages = [message for message in listener.messages if "/alerts/" in message.topic.value]
                await asyncio.to_thread(broker.start)
                await listener.sees("framelore/status", b"online")
                assert (await ask())["status"] == "answered"

                await listener.client.publish("framelore/streams/talk/set", "OFF")
                await listener.sees("framelore/streams/talk/state", b"paused")
                await until(lambda: len({*told(hook.taken)}) == 2 * len({*hook.ids()}))
                arrived = lambda: [*dict.fromkeys(told(listener.json_on("framelore/alerts/+")))]  # noqa: E731
                await until(lambda: len(arrived()) >= len({*told(hook.taken)}))
                assert arrived() == [*dict.fromkeys(told(hook.taken))]
                assert pictures_in(listener.on("framelore/alerts/away/image")[0]) == 1

                shown = listener.json_on("framelore/alerts/away")[0]["evidence"][0]
                async with httpx.AsyncClient(base_url=http.base_url) as phone:
                    for link in (shown["frame"], shown["clip"]):
                        assert link.startswith("https://cams.example/api/")
                        reply = await phone.get(link.removeprefix("https://cams.example"), timeout=PATIENCE)
                        assert pictures_in(reply.raise_for_status().content) >= 1

                await listener.client.publish("framelore/streams/talk/set", "ON")
                await listener.sees("framelore/streams/talk/state", b"live")
