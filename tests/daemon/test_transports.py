import asyncio
import json

import aiomqtt
import pytest
import websockets
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tests.daemon.running import PATIENCE, serving, socket_url
from tests.servers.mosquitto import Mosquitto

pytestmark = pytest.mark.real


async def next_on(client, topic):
    async with asyncio.timeout(PATIENCE):
        async for message in client.messages:
            if message.topic.matches(topic):
                return message


async def wait_until_online(client):
    await client.subscribe("framelore/status")
    while (await next_on(client, "framelore/status")).payload != b"online":
        pass


class StuckReader:
    """Workers whose reader never returns."""

    def __init__(self, workers):
        self._workers = workers
        self.stuck = asyncio.Event()

    async def run(self, call):
        if call.skill == "reader":
            self.stuck.set()
            await asyncio.Future()
        return await self._workers.run(call)


async def test_a_socket_outlives_bad_messages_and_a_slow_question(sample_data, real_workers):
    workers = StuckReader(real_workers)
    async with serving(sample_data, workers) as http, websockets.connect(socket_url(http)) as socket:

        async def exchange(message):
            await socket.send(message if isinstance(message, str | bytes) else json.dumps(message))
            return json.loads(await socket.recv())

        for malformed in ("{", "[]", b"\xff", {"type": "dance"}, {"question": ""}):
            assert (await exchange(malformed))["status"] == "error"

        await socket.send(json.dumps({"id": "slow", "question": "What does the rocket carry?"}))
        await asyncio.wait_for(workers.stuck.wait(), PATIENCE)
        quick = await exchange({"id": "quick", "question": "How many cats were there?"})
        assert (quick["type"], quick["id"], quick["value"]) == ("answer", "quick", 1)

        cancelled = await exchange({"type": "cancel", "id": "slow"})
        assert cancelled["id"] == "slow" and "cancelled" in cancelled["error"]

        step = await exchange({"id": "long", "question": "How many cats were there?", "progress": True})
        assert (step["type"], step["id"]) == ("progress", "long")


async def test_mqtt_3_is_answered_too(sample_data, real_workers, tmp_path):
    with Mosquitto(tmp_path) as broker:
        async with (
            aiomqtt.Client("127.0.0.1", broker.port) as client,
            serving(sample_data, real_workers, mqtt={"url": broker.url, "version": "3.1.1"}),
        ):
            await wait_until_online(client)
            await client.subscribe("framelore/answer")
            await client.publish("framelore/ask", "How many cats were there?")
            assert json.loads((await next_on(client, "framelore/answer")).payload)["value"] == 1


async def test_mqtt_answers_text_and_json_and_again_after_the_broker_restarts(sample_data, real_workers, tmp_path):
    with Mosquitto(tmp_path) as broker:

        def user():
            return aiomqtt.Client("127.0.0.1", broker.port, protocol=aiomqtt.ProtocolVersion.V5)

        async with user() as client:
            await client.publish("framelore/ask", "Is this stale?", retain=True, qos=1)
            await client.subscribe([("framelore/answer", 1), ("mine", 1)])
            async with serving(sample_data, real_workers, mqtt={"url": broker.url}):
                await wait_until_online(client)
                await client.publish("framelore/ask", b"{\xff")
                assert "UTF-8" in json.loads((await next_on(client, "#")).payload)["error"]

                await client.publish("framelore/streams/sample/ask", "How many cats were there?")
                assert json.loads((await next_on(client, "framelore/answer")).payload)["value"] == 1

                properties = Properties(PacketTypes.PUBLISH)
                properties.ResponseTopic, properties.CorrelationData = "mine", b"42"
                await client.publish("framelore/ask", '{"question": "Was there a dog?"}', properties=properties)
                reply = await next_on(client, "mine")
                assert reply.properties.CorrelationData == b"42" and json.loads(reply.payload)["value"] is False
            assert (await next_on(client, "framelore/status")).payload == b"offline"

        async with serving(sample_data, real_workers, mqtt={"url": broker.url}):
            broker.stop()
            broker.start()
            async with user() as client:
                await wait_until_online(client)
                await client.subscribe("framelore/answer")
                await client.publish("framelore/ask", "How many cats were there?")
                assert json.loads((await next_on(client, "framelore/answer")).payload)["value"] == 1
