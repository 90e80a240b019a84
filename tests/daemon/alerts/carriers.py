"""An outbox and its carriers without a daemon round them, and the receivers that tests listen with."""

import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import aiomqtt

from framelore.config.settings import load_settings
from framelore.daemon.core.events import Alert
from framelore.daemon.delivery import deliveries
from framelore.daemon.service import open_service
from framelore.query.types.messages import Evidence
from tests.daemon.running import PATIENCE, eventually
from tests.needs import free_port
from tests.scripted import ScriptedWorkers

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
FRAME, CLIP = "/api/frames/moment.door.1000", "/api/clips?stream=door&start=1.000&end=9.000"


def alert(identity, phase="start", watch="visitor"):
    shown = Evidence(stream="door", time=NOON, offset=0, duration=1, kind="sighting", text="a", frame=FRAME, clip=CLIP)
    return Alert(id=identity, phase=phase, watch=watch, stream="door", time=NOON, text="Zoë ☂", evidence=[shown])


async def until(check):
    async with asyncio.timeout(PATIENCE):
        while not (result := check()):
            await asyncio.sleep(0.02)
    return result


async def drained(service, target):
    async def check():
        return (await service.outbox.waiting())[target] == 0

    await eventually(check)


@asynccontextmanager
async def delivering(data, live=None, clock=time.time, **flags):
    settings = load_settings(data=data, **flags)
    async with (
        open_service(settings, ScriptedWorkers(), clock, serving=True) as service,
        asyncio.TaskGroup() as group,
    ):
        service.live.update(live or {})
        carriers = [group.create_task(carrier) for carrier in deliveries(service)]
        yield service
        for carrier in carriers:
            carrier.cancel()


class Hook:
    """A webhook's receiver. It answers with each of `statuses` in turn, then 200. None never answers."""

    def __init__(self, *statuses, tls=None):
        self._tls = tls
        self.statuses = list(statuses)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/hook/s3cret?key=s3cret"
        self.requests, self.taken = [], []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._handle, "127.0.0.1", self.port, ssl=self._tls)
        return self

    async def __aexit__(self, *_):
        self._server.close()

    def ids(self):
        return [body["id"] for body in self.taken]

    async def _handle(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().splitlines()
            headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
            body = json.loads(await reader.readexactly(int(headers["content-length"])))
            self.requests.append((first, headers))
            if (status := self.statuses.pop(0) if self.statuses else 200) is None:
                await reader.read()
            elif status == 200:
                self.taken.append(body)
            writer.write(f"HTTP/1.1 {status} s3cret\r\nLocation: /s3cret\r\nConnection: close\r\n\r\n".encode())
        writer.close()


class Listener:
    """Hears every topic, and comes back by itself after the broker does, as Home Assistant would."""

    def __init__(self, broker, retry_seconds=0.1, **options):
        self._port, self._retry_seconds, self._options = broker.port, retry_seconds, options
        self.client = None
        self.messages = []

    async def __aenter__(self):
        self._task = asyncio.create_task(self._listen())
        await until(lambda: self.client)
        return self

    async def __aexit__(self, *_):
        while not self._task.done():
            self._task.cancel()
            await asyncio.wait([self._task], timeout=1)

    def on(self, topic):
        return [message.payload for message in self.messages if message.topic.matches(topic)]

    def json_on(self, topic):
        return [json.loads(payload) for payload in self.on(topic) if payload]

    def latest(self):
        """The last payload of each topic, less those that were cleared."""
        last = {message.topic.value: message.payload for message in self.messages}
        return {topic: payload for topic, payload in last.items() if payload}

    async def sees(self, topic, payload):
        await until(lambda: self.latest().get(topic) == payload)

    async def _listen(self):
        while True:
            with suppress(aiomqtt.MqttError):
                async with aiomqtt.Client("127.0.0.1", self._port, timeout=PATIENCE, **self._options) as client:
                    await client.subscribe("#", qos=1)
                    self.client = client
                    async for message in client.messages:
                        self.messages.append(message)
            self.client = None
            await asyncio.sleep(self._retry_seconds)
