"""Questions, answers, events and states over MQTT."""

import asyncio
import ssl
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import aiomqtt
import structlog
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from framelore.config.errors import InputError
from framelore.config.mqtt import MqttSettings
from framelore.daemon.events import Event
from framelore.daemon.questions import BadMessage, read_plain_or_json
from framelore.daemon.service import Service

log = structlog.get_logger()

MAX_WAITING_MESSAGES = 256
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1, 15


class MqttBridge:
    def __init__(self, service: Service, settings: MqttSettings, url: str) -> None:
        self._service = service
        self._settings = settings
        self._url = urlsplit(url)
        self._prefix = settings.prefix
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file) if self._url.scheme == "mqtts" else None
        except OSError as error:
            raise InputError(f"mqtt.ca_file: {error.strerror}.") from None

    async def run(self) -> None:
        """Stay connected until cancelled. Events wait while the broker is away."""
        wait, last_cause = FIRST_RETRY_SECONDS, ""
        with self._service.events.listen() as events:
            while True:
                try:
                    async with self._client() as client:
                        log.info("broker connected", broker=self._url.hostname)
                        wait, last_cause = FIRST_RETRY_SECONDS, ""
                        await self._converse(client, events)
                except* aiomqtt.MqttError as faults:
                    if (cause := str(faults.exceptions[0])) != last_cause:
                        log.error("broker away; check mqtt.url", broker=self._url.hostname, cause=cause)
                    last_cause = cause
                _heed_cancellation()
                await asyncio.sleep(wait)
                wait = min(wait * 2, LONGEST_RETRY_SECONDS)

    def _client(self) -> aiomqtt.Client:
        url = self._url
        return aiomqtt.Client(
            url.hostname or "",
            url.port or (8883 if self._tls else 1883),
            username=unquote(url.username) if url.username else None,
            password=unquote(url.password) if url.password else None,
            tls_context=self._tls,
            protocol=aiomqtt.ProtocolVersion.V5 if self._settings.version == "5" else aiomqtt.ProtocolVersion.V311,
            will=aiomqtt.Will(f"{self._prefix}/status", "offline", qos=1, retain=True),
            queue_type=_counting_queue(self._service.metrics.dropped.labels("", "mqtt").inc),
            max_queued_incoming_messages=MAX_WAITING_MESSAGES,
        )

    async def _converse(self, client: aiomqtt.Client, events: asyncio.Queue[Event]) -> None:
        await client.subscribe([(f"{self._prefix}/ask", 1), (f"{self._prefix}/streams/+/ask", 1)])
        await self._publish_states(client)
        await client.publish(f"{self._prefix}/status", "online", qos=1, retain=True)
        try:
            _heed_cancellation()
            async with asyncio.TaskGroup() as group:
                group.create_task(self._forward(client, events))
                async for message in client.messages:
                    # A retained question would come again at every reconnection.
                    if not message.retain:
                        group.create_task(self._answer(client, message))
        except asyncio.CancelledError:
            # A broker sends the last will only when the connection breaks.
            with suppress(aiomqtt.MqttError):
                await self._publish_states(client)
                await client.publish(f"{self._prefix}/status", "offline", qos=1, retain=True, timeout=2)
            raise

    async def _publish_states(self, client: aiomqtt.Client) -> None:
        for name, stream in list(self._service.live.items()):
            await client.publish(f"{self._prefix}/streams/{name}/state", stream.state, qos=1, retain=True, timeout=2)

    async def _forward(self, client: aiomqtt.Client, events: asyncio.Queue[Event]) -> None:
        while True:
            _heed_cancellation()
            event = await events.get()
            if not isinstance(event, Event):
                continue
            topic = f"{self._prefix}/streams/{event.stream}"
            if event.kind == "state":
                await client.publish(f"{topic}/state", event.text, qos=1, retain=True)
            else:
                await client.publish(f"{topic}/events", event.model_dump_json(), qos=1)

    async def _answer(self, client: aiomqtt.Client, message: aiomqtt.Message) -> None:
        try:
            question = read_plain_or_json(message.payload)
            if message.topic.matches(f"{self._prefix}/streams/+/ask"):
                question = question.model_copy(update={"streams": [message.topic.value.split("/")[-2]]})
            answer = await self._service.ask(question)
        except BadMessage as fault:
            answer = self._service.refuse(fault)
        properties = None
        if correlation := getattr(message.properties, "CorrelationData", None):
            properties = Properties(PacketTypes.PUBLISH)
            properties.CorrelationData = correlation
        await client.publish(self._reply_topic(message), answer.model_dump_json(), qos=1, properties=properties)

    def _reply_topic(self, message: aiomqtt.Message) -> str:
        asked = getattr(message.properties, "ResponseTopic", "")
        # An answer must not land where it would pass for a question, an event or a state.
        ours = asked in (f"{self._prefix}/ask", f"{self._prefix}/status") or asked.startswith(
            f"{self._prefix}/streams/"
        )
        return asked if asked and not ours and not {"+", "#"} & set(asked) else f"{self._prefix}/answer"


def _heed_cancellation() -> None:
    """aiomqtt waits with `wait_for`, which in Python 3.11 loses a cancellation that comes with the broker's reply."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


def _counting_queue(on_drop: Callable[[], None]) -> type[asyncio.Queue[aiomqtt.Message]]:
    class Counting(asyncio.Queue[aiomqtt.Message]):
        def put_nowait(self, item: aiomqtt.Message) -> None:
            if self.full():
                on_drop()
            super().put_nowait(item)

    return Counting
