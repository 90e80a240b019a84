"""Whether the MQTT broker carries a message under our prefix."""

import asyncio
import secrets

import aiomqtt

from framelore.config.errors import InputError
from framelore.config.mqtt import MqttSettings
from framelore.daemon.cli.doctor.finding import Finding
from framelore.daemon.mqtt.client import broker_options

ECHO_SECONDS = 5


async def check_broker(settings: MqttSettings) -> Finding:
    """It has no last will, and a topic of its own, so a running daemon is not disturbed."""
    topic = f"{settings.prefix}/doctor/{secrets.token_hex(4)}"
    try:
        async with aiomqtt.Client(**broker_options(settings)) as client:
            await client.subscribe(topic)
            await client.publish(topic, "echo")
            async with asyncio.timeout(ECHO_SECONDS):
                await anext(client.messages)
    except InputError as error:
        return Finding("mqtt", "failed", str(error))
    except aiomqtt.MqttError as error:
        advice = "Check the host, port, user and password in mqtt.url, then mqtt.ca_file and mqtt.version."
        return Finding("mqtt", "failed", f"No connection: {error}. {advice}")
    except TimeoutError:
        advice = f"Let this user read and write {settings.prefix}/# in the broker's access list."
        return Finding("mqtt", "failed", f"It connects, but a message did not come back. {advice}")
    return Finding("mqtt", "ok", "The broker carries our messages.")
