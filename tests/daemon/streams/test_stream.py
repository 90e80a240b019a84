import asyncio
import json
import signal
from datetime import datetime

import aiomqtt
import lancedb
import pytest
import websockets

from tests.daemon.running import (
    PATIENCE,
    SAMPLE,
    answers,
    client,
    eventually,
    framelore,
    pictures_in,
    serving,
    socket_url,
    spawned,
    states,
)
from tests.daemon.test_transports import next_on, wait_until_online
from tests.ingest.films import H264, ffmpeg
from tests.needs import footage, free_port
from tests.servers.mediamtx import MediaMtx
from tests.servers.mosquitto import Mosquitto

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """Someone comes into a room and leaves. In a loop, a machine that misses one visit sees the next."""
    path = tmp_path_factory.mktemp("visit") / "visit.mp4"
    ffmpeg("-ss", 4, "-i", footage("camera/derived_returning_visitor.mp4"), "-t", 12, "-an", *H264, "-g", 10, path)
    return path


async def assert_opens(http, answer):
    evidence = answer["evidence"][0]
    assert pictures_in((await http.get(evidence["frame"])).content) == 1
    assert pictures_in((await http.get(evidence["clip"])).content) > 1


async def next_event(socket, kind):
    async with asyncio.timeout(PATIENCE):
        while (event := json.loads(await socket.recv())).get("kind") != kind:
            pass
    return event


def socket_of(http):
    return websockets.connect(socket_url(http), open_timeout=PATIENCE, ping_interval=None)


async def ask_once_it_is_said(http):
    """None if it does not know, and has missed some of the sound. The sentence comes round again."""
    async with socket_of(http) as events:
        await events.send('{"type": "subscribe"}')
        said = await next_event(events, "speech")
        # What is said before the camera's first key frame has no picture.
        while not ("Maryland" in said["text"] and said["evidence"][0]["frame"]):
            said = await next_event(events, "speech")
    async with socket_of(http) as socket:
        about = {"streams": ["news"], "since": said["evidence"][0]["time"]}
        await socket.send(json.dumps({"question": "In which state is the clean room?", **about}))
        answer = json.loads(await socket.recv())
    return None if answer["status"] == "unknown" and answer["gaps"] else answer


async def each_is_shown_as_it_is(http):
    """A camera on the same busy machine may be away for a moment."""
    rows = {row["name"]: row for row in (await http.get("/api/streams")).json()["items"]}
    metrics = (await http.get("/metrics")).text
    return (
        (rows["door"]["state"], rows["news"]["state"]) == ("live", "live")
        and "password" in rows["locked"]["error"]
        and "refused" in rows["unplugged"]["error"]
        and 'framelore_stream_up{stream="door"} 1.0' in metrics
        and 'framelore_stream_up{stream="locked"} 0.0' in metrics
    )


def sightings(entities):
    return [seen | {"label": one["label"]} for one in map(json.loads, entities) for seen in one["sightings"]]


def is_kept_in(seen, later):
    """Backfill joins the parts of a visit that a gap cut, under the id of one of them."""
    start = datetime.fromisoformat(seen["time"]) - datetime.fromisoformat(later["time"])
    is_part = later["label"] == seen["label"] and 0 <= start.total_seconds() <= later["duration"]
    return later["id"] == seen["id"] or is_part


async def test_cameras_on_rtsp_are_asked_over_mqtt_and_websocket_while_they_run(tmp_path, visit):
    port, data, log = free_port(), tmp_path / "data", tmp_path / "serve.log"
    (config := tmp_path / "framelore.toml").write_text(
        f"""
        answers.deadline_seconds = {PATIENCE}
        streams.door = {{stages = ["sightings"], fps = 1}}
        streams.news = {{stages = ["speech", "episodes"], languages = ["en"]}}
        """
    )
    with MediaMtx(tmp_path, password="hunter2") as server, Mosquitto(tmp_path) as broker:
        sources = [
            "door=" + server.publish(visit, "door", loop=True),
            "news=" + server.publish(footage("speech_video/nasa_webb_cleanroom.mp4"), "news", loop=True),
            "locked=" + server.url("door", password="letmein"),
            f"unplugged=rtsp://127.0.0.1:{free_port()}/camera",
        ]
        flags = ["--port", port, "--mqtt", broker.url, "--data", data, "-c", config]
        with spawned("serve", *sources, *flags, log=log) as daemon:
            async with (
                client(port) as http,
                aiomqtt.Client("127.0.0.1", broker.port, timeout=PATIENCE) as mqtt,
            ):
                # Tracking begins before all models are loaded, and the looping visitor may arrive only once.
                await mqtt.subscribe("framelore/streams/door/events", 1)
                while json.loads((await next_on(mqtt, "framelore/streams/door/events")).payload)["label"] != "person":
                    pass
                await eventually(lambda: answers(http, "/readyz"))
                await wait_until_online(mqtt)
                await mqtt.subscribe("framelore/answer", 1)
                # The daemon may join the loop while the visitor already stands there, and so see no arrival.
                await mqtt.publish("framelore/streams/door/ask", "Has anyone been seen?")
                answer = json.loads((await next_on(mqtt, "framelore/answer")).payload)
                assert answer["value"] is True
                await assert_opens(http, answer)

                answer = await eventually(lambda: ask_once_it_is_said(http))
                assert "Maryland" in answer["answer"]
                await assert_opens(http, answer)
                await eventually(lambda: each_is_shown_as_it_is(http))

            through_daemon = framelore("entities", "--data", data, "--json").stdout.splitlines()
            daemon.send_signal(signal.SIGTERM)
            assert daemon.wait(PATIENCE) == 0

    after_restart = framelore("entities", "--data", data, "--json").stdout.splitlines()
    before, after = sightings(through_daemon), sightings(after_restart)
    assert before and not [seen for seen in before if not any(is_kept_in(seen, later) for later in after)]
    assert not any(word in log.read_text() for word in ("hunter2", "letmein", "Traceback"))


@pytest.mark.thorough
async def test_episodes_and_edges_reach_lancedb_while_a_silent_stream_runs(tmp_path, real_workers, visit):
    with MediaMtx(tmp_path) as server:
        door = {"url": server.publish(visit, loop=True), "stages": ["sightings", "key_frames", "episodes"]}
        async with serving(tmp_path / "data", real_workers, streams={"door": door}) as http:

            async def stored():
                tables = await lancedb.connect_async(tmp_path / "data" / "tables")
                if not {"episode", "edge"} <= set((await tables.list_tables()).tables):
                    return False
                return all([await (await tables.open_table(name)).count_rows() for name in ("episode", "edge")])

            await eventually(stored)
            assert await states(http) == {"door": "live"}


async def test_a_file_plays_as_a_live_stream_beside_one_that_is_missing(tmp_path, real_workers):
    ffmpeg("-i", SAMPLE, "-t", 8, "-c", "copy", tmp_path / "launch.mp4")
    streams = {name: {"url": str(tmp_path / f"{name}.mp4"), "stages": ["speech"]} for name in ("launch", "gone")}
    async with serving(tmp_path / "data", real_workers, streams=streams) as http:

        async def played():
            return await states(http) == {"launch": "ended", "gone": "down"}

        await eventually(played)
        assert "gone.mp4: No such file" in (await http.get("/api/streams")).json()["items"][0]["error"]
        answer = (
            await http.post("/api/ask", json={"question": "Did anyone say rocket?", "streams": ["launch"]})
        ).json()
        assert answer["value"] is True
        await assert_opens(http, answer)


def test_ctrl_c_ends_an_idle_daemon_cleanly(tmp_path):
    port, log = free_port(), tmp_path / "serve.log"

    async def listening():
        async with client(port) as http:
            await eventually(lambda: answers(http, "/healthz"))

    with spawned("serve", "--port", port, "--data", tmp_path / "data", log=log) as daemon:
        asyncio.run(listening())
        daemon.send_signal(signal.SIGINT)
        assert daemon.wait(PATIENCE) == 0
    assert "Traceback" not in log.read_text()
