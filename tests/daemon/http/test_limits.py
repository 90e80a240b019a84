"""Limits on sizes, connections and questions."""

import asyncio
import json
import re
from contextlib import AsyncExitStack
from functools import partial

import aiomqtt
import pytest
import websockets

from framelore.daemon.core.parsing import MAX_MESSAGE_BYTES
from framelore.daemon.core.rate_limit import RateLimit
from framelore.daemon.http.limits import MAX_BODY_BYTES
from tests.daemon.mcp.test_mcp import over_http, refusal
from tests.daemon.page.rig import daemon
from tests.daemon.running import PATIENCE, eventually, socket_url
from tests.daemon.test_transports import next_on, wait_until_online
from tests.servers.mosquitto import Mosquitto

QUESTION = {"id": "q", "question": "Is there a dog?"}


@pytest.fixture(autouse=True)
def endless_minute(monkeypatch):
    monkeypatch.setattr("framelore.daemon.core.questions.RateLimit", partial(RateLimit, clock=lambda: 0))


async def pieces(size):
    """A body that does not say how long it is."""
    for _ in range(size // 65536 + 1):
        yield bytes(65536)


async def test_a_message_that_is_too_large_is_refused_and_an_upload_is_not(tmp_path):
    async with daemon(tmp_path) as http:
        for path, most in [("/api/search", MAX_BODY_BYTES), ("/api/session", 65536), ("/mcp", MAX_MESSAGE_BYTES)]:
            for body in (bytes(most + 1), pieces(most)):
                reply = await http.post(path, content=body, headers={"Content-Type": "application/json"})
                assert reply.status_code == 413 and (path == "/mcp" or "bytes" in reply.json()["error"])
        upload = await http.put("/api/uploads/zeros", content=bytes(MAX_BODY_BYTES + 1))
        assert upload.status_code == 400, "it is read to its end, and found to be no recording"

        async with websockets.connect(socket_url(http)) as socket:
            await socket.send(" " * (MAX_MESSAGE_BYTES + 1))
            assert "bytes" in json.loads(await socket.recv())["error"]
            with pytest.raises(websockets.ConnectionClosedError):
                await socket.send(" " * (4 * MAX_MESSAGE_BYTES + 1))
                await socket.recv()


async def test_one_rate_of_questions_holds_over_all_transports_for_each_address(tmp_path, monkeypatch):
    async with daemon(tmp_path, questions_per_minute=1) as http:
        async with websockets.connect(socket_url(http)) as socket, over_http(http) as mcp:
            assert (await http.post("/api/ask", json=QUESTION)).status_code == 200
            reply = await http.post("/api/ask", json=QUESTION)
            assert (reply.status_code, reply.json()["id"], reply.json()["status"]) == (429, "q", "error")
            assert 0 < int(reply.headers["retry-after"]) <= 60
            await socket.send(json.dumps(QUESTION))
            assert "a minute" in json.loads(await socket.recv())["error"]
            assert "a minute" in await refusal(mcp, "ask", question="Is there a dog?")
        assert (await http.get("/api/search?q=dog")).status_code == 429
        assert (await http.post("/api/watches/test", json={"exact": "dog"})).status_code == 429
        assert (await http.post("/api/ask", json=QUESTION, headers={"X-Forwarded-For": "192.0.2.1"})).status_code == 200

        monkeypatch.setattr("framelore.daemon.core.questions.MAX_OPEN_QUESTIONS", 0)
        reply = await http.post("/api/ask", json=QUESTION, headers={"X-Forwarded-For": "192.0.2.2"})
        assert reply.status_code == 429 and "are open" in reply.json()["error"]


@pytest.mark.real
async def test_questions_over_mqtt_have_the_rate_too(tmp_path):
    with Mosquitto(tmp_path) as broker:
        async with (
            aiomqtt.Client("127.0.0.1", broker.port) as client,
            daemon(tmp_path / "data", questions_per_minute=1, mqtt={"url": broker.url}),
        ):
            await wait_until_online(client)
            await client.subscribe("framelore/answer")
            errors = []
            for _ in range(2):
                await client.publish("framelore/ask", "Is there a dog?")
                errors.append(json.loads((await next_on(client, "framelore/answer")).payload)["error"])
            assert errors[0] is None and "a minute" in errors[1]


async def test_silent_connections_make_room_and_websockets_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr("framelore.daemon.http.connections.MAX_CONNECTIONS", 6)
    monkeypatch.setattr("framelore.daemon.http.limits.MAX_WEBSOCKETS", 2)
    monkeypatch.setattr("framelore.daemon.http.limits.LOGIN_BODY_SECONDS", 0.1)
    async with daemon(tmp_path) as http, AsyncExitStack() as stack, asyncio.timeout(PATIENCE):

        async def connection():
            reader, writer = await asyncio.open_connection("127.0.0.1", http.base_url.port)
            stack.callback(writer.close)
            return reader, writer

        first, second = [await stack.enter_async_context(websockets.connect(socket_url(http))) for _ in range(2)]
        with pytest.raises(websockets.InvalidStatus, match="503"):
            await websockets.connect(socket_url(http))

        silent = [await connection() for _ in range(10)]
        assert [await reader.read() for reader, _ in silent[:6]] == [b""] * 6
        assert re.search(r'stage="connections",stream=""} [1-9]', (await http.get("/metrics")).text)
        await first.send(json.dumps(QUESTION))
        assert json.loads(await first.recv())["id"] == "q"

        await second.close()

        async def room():
            try:
                return await stack.enter_async_context(websockets.connect(socket_url(http)))
            except websockets.InvalidStatus:
                return None

        await eventually(room)
        reader, writer = await connection()
        writer.write(b"POST /api/session HTTP/1.1\r\nHost: localhost\r\nContent-Length: 20\r\n\r\n{")
        assert b"400" in await reader.readline()
