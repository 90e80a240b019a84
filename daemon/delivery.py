"""The tasks that send alerts and answers out: webhooks and MQTT."""

from collections.abc import Coroutine
from typing import Any

from framelore.daemon.alerts.webhook import Webhook
from framelore.daemon.mqtt.bridge import MqttBridge
from framelore.daemon.service import Service


def deliveries(service: Service) -> list[Coroutine[Any, Any, None]]:
    """Each runs until it is cancelled. By then the streams and watches must be listed, or they count as removed."""
    settings, outbox = service.resources.settings, service.outbox
    assert outbox, "only a serving daemon delivers"
    senders: list[MqttBridge | Webhook] = [
        Webhook(name, hook, outbox, service.metrics) for name, hook in settings.alerts.webhooks.items()
    ]
    if settings.mqtt.url:
        senders.append(MqttBridge(service, outbox))
    return [sender.run() for sender in senders]
