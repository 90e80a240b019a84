"""Questions, answers, events, alerts, states and commands over MQTT."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import aiomqtt
import structlog
from cachetools import LRUCache

from framelore.config.errors import FrameloreError, InputError, first_cause
from framelore.daemon.alerts.outbox import BROKER, Outbox
from framelore.daemon.core.events import Alert, Event
from framelore.daemon.core.parsing import BadMessage, read_plain_or_json
from framelore.daemon.mqtt.client import Broker, Refused, TooLarge, broker_options, raise_if_cancelled
from framelore.daemon.mqtt.picture_slots import PictureSlots
from framelore.daemon.mqtt.retained import RetainedTopics
from framelore.daemon.mqtt.topics import Topics
from framelore.daemon.service import Service

log = structlog.get_logger()

MAX_WAITING_MESSAGES = 256
MAX_COMMAND_BYTES = 1000
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1, 4
UPDATE_EVERY_SECONDS = 1
# A broker takes a silent connection for broken, and sends the last will, after one and a half times this.
KEEPALIVE_SECONDS = 30
# After an outage, alerts wait for the other clients to come back too: a broker keeps nothing for an expired
# session. Home Assistant tries every 10 s.
LISTENERS_RETURN_SECONDS = 12
# MQTT 3.1.1 refuses a large packet only by disconnecting. After this many tries, an alert goes without its picture.
PICTURE_TRIES = 2
RETRY_REFUSED_SECONDS = 15
REPLY_SECONDS = 10
SHUTDOWN_SECONDS = 3


class SentAlert(Alert):
    picture_slot: int | None
    """Where Home Assistant holds its picture."""


class MqttBridge:
    def __init__(self, service: Service, outbox: Outbox) -> None:
        self._outbox = outbox
        self._service = service
        self._settings = settings = service.resources.settings.mqtt
        self._topics = Topics(settings.prefix)
        self._birth = f"{settings.discovery_prefix}/status"
        self._retained = RetainedTopics(service)
        self._picture_tries: Counter[str] = Counter()
        self._slots = PictureSlots()
        self._refused: LRUCache[str, bool] = LRUCache(MAX_WAITING_MESSAGES)
        """Topics whose refusal has been logged."""
        self._commands: asyncio.Queue[aiomqtt.Message] = asyncio.Queue(MAX_WAITING_MESSAGES)
        self._options = broker_options(settings)

    async def run(self) -> None:
        """Stay connected until cancelled. Events and alerts wait while the broker is unreachable."""
        # Commands outlive the connection, so that none is left half done.
        async with asyncio.TaskGroup() as group:
            group.create_task(self._run_commands())
            await self._stay_connected()

    async def _stay_connected(self) -> None:
        wait, last_cause = FIRST_RETRY_SECONDS, ""
        with self._service.events.listen() as events:
            while True:
                try:
                    async with self._client() as client:
                        log.info("broker connected", broker=self._options["hostname"])
                        hold = LISTENERS_RETURN_SECONDS if last_cause else 0
                        wait, last_cause = FIRST_RETRY_SECONDS, ""
                        await self._run_session(client, events, hold)
                except* (aiomqtt.MqttError, FrameloreError) as errors:
                    if (cause := first_cause(errors)) != last_cause:
                        log.error("broker away; check mqtt.url", broker=self._options["hostname"], cause=cause)
                    last_cause = cause
                except* Exception:
                    log.exception("MQTT failed and will start again")
                    wait = LONGEST_RETRY_SECONDS
                raise_if_cancelled()
                await asyncio.sleep(wait)
                wait = min(wait * 2, LONGEST_RETRY_SECONDS)

    def _client(self) -> Broker:
        client = Broker(
            self._options,
            timeout=REPLY_SECONDS,
            will=aiomqtt.Will(self._topics.status, "offline", qos=1, retain=True),
            keepalive=KEEPALIVE_SECONDS,
            queue_type=_counting_queue(self._service.metrics.dropped.labels("", "mqtt").inc),
            max_queued_incoming_messages=MAX_WAITING_MESSAGES,
        )
        client.pending_calls_threshold = 2 * MAX_WAITING_MESSAGES
        return client

    async def _run_session(self, client: Broker, events: asyncio.Queue[Event | Alert], hold: float) -> None:
        topics, retain = self._topics, partial(self._send_or_drop, client, retain=True)
        wanted = [topics.ask, topics.stream("+", "ask"), topics.stream("+", "set"), topics.watch("+", "set")]
        wanted.append(topics.set_mode)
        try:
            if refused := await client.listen(wanted + [self._birth] * self._settings.discovery):
                log.error("the broker refused a subscription; check its access list", topics=refused)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._read(client, group))
                self._retained.resend()
                await self._retained.update(retain)
                await retain(topics.status, "online")
                group.create_task(self._forward(client, events))
                group.create_task(self._deliver(client, hold))
                while True:
                    await asyncio.sleep(UPDATE_EVERY_SECONDS)
                    await self._retained.update(retain)
        except asyncio.CancelledError:
            # A broker sends the last will only when the connection breaks. A new task is free of the cancellation.
            await asyncio.create_task(self._publish_offline(client))
            raise

    async def _publish_offline(self, client: Broker) -> None:
        retain = partial(self._send_or_drop, client, retain=True)
        with suppress(aiomqtt.MqttError, FrameloreError, TimeoutError):
            async with asyncio.timeout(SHUTDOWN_SECONDS):
                await retain(self._topics.status, "offline")
                await self._retained.update(retain)

    async def _read(self, client: Broker, group: asyncio.TaskGroup) -> None:
        slots = asyncio.Semaphore(MAX_WAITING_MESSAGES)
        async for message in client.messages:
            # A retained question or command would come again at every reconnection. An empty one clears it.
            if message.retain or not message.payload:
                continue
            if message.topic.value == self._birth:
                if message.payload == b"online":
                    self._retained.resend()
            elif message.topic.value.endswith("/set"):
                await self._commands.put(message)
            elif message.topic.value.endswith("/ask"):
                await slots.acquire()
                group.create_task(self._answer(client, message)).add_done_callback(lambda _: slots.release())

    async def _forward(self, client: Broker, events: asyncio.Queue[Event | Alert]) -> None:
        while True:
            event = await events.get()
            if isinstance(event, Alert):
                continue
            if event.kind == "state":
                await self._retained.update(partial(self._send_or_drop, client, retain=True))
                continue
            try:
                await self._send_or_drop(client, self._topics.stream(event.stream, "events"), event.model_dump_json())
            except (aiomqtt.MqttError, asyncio.CancelledError):
                self._service.metrics.dropped.labels(event.stream, "events").inc()
                raise

    async def _deliver(self, client: Broker, hold: float) -> None:
        await asyncio.sleep(hold)
        await self._outbox.deliver(BROKER, partial(self._send_alert, client))

    async def _send_alert(self, client: Broker, alert: Alert, picture: bytes | None) -> None:
        """The state and the picture go first, so that whatever the alert sets off finds them."""
        await self._retained.update(partial(self._send_or_drop, client, retain=True))
        self._picture_tries[alert.id] += 1
        pictured, image = False, self._topics.image(alert.watch)
        if picture and self._picture_tries[alert.id] > PICTURE_TRIES:
            log.warning("the broker did not take a picture; check its largest packet", bytes=len(picture))
        elif picture:
            pictured = await self._send(client, image, picture, self._retained.holds(image)) is None
        slot = await self._send_to_slot(client, alert, picture) if picture and pictured else None
        self._picture_tries.clear()
        if picture and not pictured:
            self._service.metrics.dropped.labels("", "alert_pictures").inc()
        body = SentAlert(**dict(alert), picture_slot=slot).model_dump_json()
        while refusal := await self._send(client, self._topics.alert(alert.watch), body):
            # That rejects the one alert, whose retries would block the queue. An access list may yet be fixed.
            if isinstance(refusal, TooLarge):
                return self._service.metrics.dropped.labels("", "alerts").inc()
            await asyncio.sleep(RETRY_REFUSED_SECONDS)

    async def _send_to_slot(self, client: Broker, alert: Alert, picture: bytes) -> int | None:
        if not self._settings.discovery:
            return None
        slot = self._slots.take(alert.id, time.monotonic())
        if slot is None or await self._send(client, self._topics.picture(slot), picture):
            self._service.metrics.dropped.labels("", "alert_pictures").inc()
            return None
        return slot

    async def _run_commands(self) -> None:
        while True:
            message = await self._commands.get()
            *_, kind, name, _ = message.topic.value.split("/")
            on = {b"ON": True, b"OFF": False}.get(message.payload.strip().upper())
            try:
                if not self._settings.control:
                    raise InputError("Set mqtt.control = true to allow it.")
                if message.topic.value == self._topics.set_mode:
                    await self._service.modes.set(message.payload[:MAX_COMMAND_BYTES].decode(errors="replace"))
                elif on is None:
                    raise InputError("Send ON or OFF.")
                elif kind == "watches":
                    await self._service.watches.switch(name, on)
                else:
                    await self._service.registry.pause(name, not on)
            except FrameloreError as error:
                log.warning("an MQTT command was refused", topic=message.topic.value[:200], cause=str(error))

    async def _answer(self, client: Broker, message: aiomqtt.Message) -> None:
        try:
            question = read_plain_or_json(message.payload)
            if message.topic.value != self._topics.ask:
                question = question.model_copy(update={"streams": [message.topic.value.split("/")[-2]]})
            answer = await self._service.questions.ask(question)
        except BadMessage as fault:
            answer = self._service.questions.refuse(fault)
        topic, correlation = self._reply_topic(message), getattr(message.properties, "CorrelationData", None)
        refusal = await self._send(client, topic, answer.model_dump_json(), correlation=correlation)
        if isinstance(refusal, TooLarge):
            short = BadMessage(f"The answer is too large for the broker: {refusal}.", answer.id).answer()
            refusal = await self._send(client, topic, short.model_dump_json(), correlation=correlation)
        if refusal:
            self._service.metrics.dropped.labels("", "mqtt").inc()

    def _reply_topic(self, message: aiomqtt.Message) -> str:
        asked = getattr(message.properties, "ResponseTopic", "")
        reserved = self._topics.is_reserved(asked) or asked.startswith(("$", f"{self._settings.discovery_prefix}/"))
        return asked if asked and not reserved and not {"+", "#"} & set(asked) else self._topics.answer

    async def _send_or_drop(self, client: Broker, topic: str, payload: str, retain: bool = False) -> None:
        if await self._send(client, topic, payload, retain):
            self._service.metrics.dropped.labels("", "mqtt").inc()

    async def _send(
        self, client: Broker, topic: str, payload: str | bytes, retain: bool = False, correlation: bytes | None = None
    ) -> Refused | None:
        try:
            await client.send(topic, payload, retain, correlation)
        except Refused as refusal:
            if topic not in self._refused:
                self._refused[topic] = True
                log.error("the broker refused a message; check its settings", topic=topic[:200], cause=str(refusal))
            return refusal
        self._refused.pop(topic, None)
        return None


def _counting_queue(on_drop: Callable[[], None]) -> type[asyncio.Queue[aiomqtt.Message]]:
    class Counting(asyncio.Queue[aiomqtt.Message]):
        def put_nowait(self, item: aiomqtt.Message) -> None:
            if self.full():
                on_drop()
            super().put_nowait(item)

    return Counting
