"""The agent over real transports. Its model is a scripted server."""

import asyncio
import json
from datetime import datetime, timedelta

import aiomqtt
import pytest
import websockets
from playwright.async_api import expect

from tests.daemon.page.rig import MARKUP, browser, daemon, tab, yard
from tests.daemon.page.test_browser import enter, go
from tests.daemon.running import eventually, pictures_in, socket_url
from tests.daemon.streams.webrtc.rig import Publisher, only_loopback, row
from tests.daemon.test_transports import next_on, wait_until_online
from tests.daemon.yard import yard_data
from tests.models.served.chat_server import ChatServer, saying
from tests.servers.mediamtx import MediaMtx
from tests.servers.mosquitto import Mosquitto

__all__ = ["only_loopback"]
pytestmark = [pytest.mark.real, pytest.mark.usefixtures("only_loopback")]

QUESTION = "What was going on in the corner?"
CORNER = [0, 0, 0.5, 0.5]


def told(request):
    """The lines of JSON that a request holds."""
    texts = (part.get("text", "") for part in request["messages"][-1]["content"])
    return [json.loads(line) for text in texts for line in text.splitlines() if line.startswith("{")]


def calling(seen, **arguments):
    return saying(json.dumps({"seen": seen, "calls": [{"tool": "frames", "arguments": arguments}]}))


def citing(request, after=None):
    """The first picture of the frames that were called for, if it is shown."""
    labels = (label for line in told(request) for label in line.get("picture", {}).items())
    if number := next((int(number) for number, text in labels if "zoomed" in text), None):
        verdict = {"seen": "the corner", "answer": "Nothing much.", "confidence": 3, "evidence": [number]}
        return saying(json.dumps(verdict), after=after)
    return None


async def recorded_moment(http, stream):
    """One that is in the past, with pictures from then on. On a busy machine, not every moment has one."""

    async def is_held(moment):
        return (await http.get(f"/api/frames/moment.{stream}.{round(moment.timestamp() * 1000)}")).is_success

    async def found():
        end = (await row(http, stream)).get("end")
        moment = end and datetime.fromisoformat(end) - timedelta(seconds=4)
        return moment and all([await is_held(moment + timedelta(seconds=step)) for step in (0, 0.5, 1)]) and moment

    return await eventually(found)


def served_by(model):
    return {"url": model.url, "roles": ["answer"], "context_tokens": 32_000, "images": 16}


async def test_it_answers_by_mqtt_and_websocket_with_a_frame_that_it_asked_of_the_clip_buffer(tmp_path):
    async def by_mqtt(question):
        await client.publish("framelore/ask", json.dumps(question))
        return json.loads((await next_on(client, "framelore/answer")).payload)

    async def by_websocket(question):
        await socket.send(json.dumps(question | {"progress": True}))
        steps = []
        while (message := json.loads(await socket.recv()))["type"] == "progress":
            steps += [message] * (message["method"] == "agent")
        assert [step["text"].split()[0] for step in steps] == ["Asking", "too", "Calling", "Asking"]
        # A step has only the frames that are new, and by chance the first prompt may have had this one, unzoomed.
        assert message["evidence"][0]["frame"] in [*steps[0]["frames"], *steps[-1]["frames"]] and steps[-1]["frames"]
        return message

    def looking_back(request):
        nows.extend(datetime.fromisoformat(line["now"]).astimezone() for line in told(request) if "now" in line)
        since, until = moment.isoformat(), (moment + timedelta(seconds=1)).isoformat()
        return citing(request) or calling("too small", since=since, until=until, count=2, region=CORNER)

    nows = []
    with MediaMtx(tmp_path) as server, Mosquitto(tmp_path) as broker:
        door = {"url": server.publish(yard(tmp_path / "yard.mkv"), loop=True, codecs=("-sn", "-c", "copy"))}
        flags = {"streams": {"door": door}, "mqtt": {"url": broker.url}, "defaults": {"stages": ["sightings"]}}
        async with (
            ChatServer(looking_back) as model,
            aiomqtt.Client("127.0.0.1", broker.port) as client,
            daemon(tmp_path / "data", served=served_by(model), **flags) as http,
            Publisher(http, "phone", ["video"]) as phone,
            websockets.connect(socket_url(http)) as socket,
        ):
            assert await phone.publish() == 201
            await wait_until_online(client)
            await client.subscribe("framelore/answer")
            for stream, ask in [(stream, ask) for stream in ("door", "phone") for ask in (by_mqtt, by_websocket)]:
                moment = await recorded_moment(http, stream)
                answer = await ask({"question": QUESTION, "streams": [stream]})
                assert (answer["status"], answer["method"], answer["degraded"]) == ("answered", "agent", None)
                (evidence,) = answer["evidence"]
                assert evidence["frame"].startswith(f"/api/frames/moment.{stream}.")
                assert pictures_in((await http.get(evidence["frame"])).content) == 1
                for shown, wanted in ((evidence["time"], moment), (answer["window"]["end"], nows[-1])):
                    assert abs(datetime.fromisoformat(shown) - wanted) <= timedelta(seconds=1)


async def test_the_page_shows_each_step_as_text_while_the_answer_is_pending(tmp_path):
    may_answer = asyncio.Event()
    script = calling(MARKUP, since=2, until=5, count=3, region=CORNER), lambda request: citing(request, may_answer)
    async with (
        ChatServer(*script) as model,
        daemon(await yard_data(tmp_path), served=served_by(model)) as http,
        browser() as chromium,
        tab(chromium, f"{http.base_url}/") as page,
    ):
        await go(page, "Ask")
        await enter(page.get_by_label("Question"), QUESTION)
        steps = page.locator(".steps li")
        await expect(steps).to_contain_text(["Asking the model", MARKUP, 'Calling frames {"count": 3', "Asking the"])
        await expect(steps.last.locator("img").first).to_have_js_property("naturalWidth", 320)
        await expect(page.get_by_role("button", name="Stop")).to_be_in_viewport()

        may_answer.set()
        await expect(page.locator(".answer")).to_have_text("Nothing much.")
        await expect(steps.first).to_be_hidden()
