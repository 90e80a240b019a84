"""What carries alerts and answers out of the daemon."""

from collections.abc import Coroutine
from typing import Any

from framelore.daemon.mqtt import MqttBridge
from framelore.daemon.service import Service


def deliveries(service: Service) -> list[Coroutine[Any, Any, None]]:
    """Each runs until it is cancelled."""
    mqtt = service.resources.settings.mqtt
    return [MqttBridge(service, mqtt, mqtt.url.get_secret_value()).run()] if mqtt.url else []
