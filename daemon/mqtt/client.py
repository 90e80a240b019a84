"""The connection to the MQTT broker, and its acknowledgements. All use of aiomqtt's internals is in this file."""

import asyncio
import math
import secrets
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any, Self
from urllib.parse import unquote, urlsplit

import aiomqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from framelore.config.errors import InputError
from framelore.config.mqtt import MqttSettings

MAX_INCOMING_BYTES = 1024 * 1024
"""An MQTT 5 broker is asked to keep larger packets from us. MQTT itself allows 256 MB."""
MAX_IN_FLIGHT = 20
"""Messages that await the broker's PUBACK, as in paho. A broker may ask for fewer."""
HEADER_BYTES = 12
"""The most that a packet adds to its topic, payload and properties."""


class Refused(Exception):
    """The broker will not take this message. The connection is still good."""


class TooLarge(Refused):
    pass


class Broker(aiomqtt.Client):
    """aiomqtt takes every PUBACK for a success, and ignores the limits that an MQTT 5 broker states."""

    def __init__(self, connection: dict[str, Any], **options: Any) -> None:
        """`connection` is from `broker_options`."""
        properties = None
        if connection["protocol"] == aiomqtt.ProtocolVersion.V5:
            properties = Properties(PacketTypes.CONNECT)
            properties.MaximumPacketSize = MAX_INCOMING_BYTES
        super().__init__(**connection, **options, properties=properties)
        self._largest_packet = math.inf
        self._in_flight = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._refusals: dict[int, ReasonCode] = {}

    async def __aenter__(self) -> Self:
        try:
            return await super().__aenter__()
        except BaseException:
            # aiomqtt leaves the socket open, and a late CONNACK would make it a second connection with our last will.
            self._client.disconnect()
            raise

    async def listen(self, topics: Sequence[str]) -> list[str]:
        """Subscribe, and return the topics that were refused."""
        codes = await self.subscribe([(topic, 1) for topic in topics])
        raise_if_cancelled()
        failed = [isinstance(code, ReasonCode) and code.is_failure for code in codes]
        return list(compress(topics, failed))

    async def send(
        self, topic: str, payload: str | bytes, retain: bool = False, correlation: bytes | None = None
    ) -> None:
        """Return once the broker has taken it. Raises Refused, or MqttError."""
        payload = payload.encode() if isinstance(payload, str) else payload
        properties = Properties(PacketTypes.PUBLISH)
        if correlation:
            properties.CorrelationData = correlation
        # A broker disconnects on a packet that is over its limit, and on more messages than it has said it takes.
        if HEADER_BYTES + len(topic.encode()) + len(properties.pack()) + len(payload) > self._largest_packet:
            raise TooLarge(f"it takes packets of at most {self._largest_packet} bytes")
        async with self._in_flight:
            await self.publish(topic, payload, qos=1, retain=retain, properties=properties if correlation else None)
        raise_if_cancelled()

    def _on_connect(self, client: Any, userdata: Any, flags: Any, reason_code: Any, properties: Any = None) -> None:
        self._largest_packet = getattr(properties, "MaximumPacketSize", math.inf)
        self._in_flight = asyncio.Semaphore(min(getattr(properties, "ReceiveMaximum", MAX_IN_FLIGHT), MAX_IN_FLIGHT))
        super()._on_connect(client, userdata, flags, reason_code, properties)

    def _on_publish(self, client: Any, userdata: Any, mid: int, reason_code: ReasonCode, properties: Any) -> None:
        if reason_code.is_failure and mid in self._pending_publishes:
            self._refusals[mid] = reason_code
        super()._on_publish(client, userdata, mid, reason_code, properties)

    @contextmanager
    def _pending_call(self, mid: int, value: Any, pending_dict: dict[int, Any]) -> Iterator[None]:
        try:
            with super()._pending_call(mid, value, pending_dict):
                yield
        finally:
            refusal = self._refusals.pop(mid, None)
        if refusal is not None:
            raise Refused(str(refusal))


def raise_if_cancelled() -> None:
    """aiomqtt waits with `wait_for`, which in Python 3.11 loses a cancellation that comes with the broker's reply."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


def broker_options(settings: MqttSettings) -> dict[str, Any]:
    """Arguments of aiomqtt's Client. It blocks, to read certificates."""
    url = urlsplit(settings.url.get_secret_value() if settings.url else "")
    try:
        tls = ssl.create_default_context(cafile=settings.ca_file) if url.scheme == "mqtts" else None
    except ssl.SSLError:
        raise InputError("mqtt.ca_file: it holds no certificate in PEM form.") from None
    except OSError as error:
        raise InputError(f"mqtt.ca_file: {error.strerror}.") from None
    if tls and settings.ca_file:
        # From Python 3.13 on, this refuses most authorities that users make themselves.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return {
        "hostname": url.hostname or "",
        "port": url.port or (8883 if tls else 1883),
        "username": unquote(url.username) if url.username else None,
        "password": unquote(url.password) if url.password else None,
        # A broker may refuse an empty id. Each must take one of up to 23 letters and digits.
        "identifier": f"framelore{secrets.token_hex(7)}",
        "tls_context": tls,
        "protocol": aiomqtt.ProtocolVersion.V5 if settings.version == "5" else aiomqtt.ProtocolVersion.V311,
    }
