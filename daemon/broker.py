"""How the MQTT broker is reached."""

import ssl
from typing import Any
from urllib.parse import unquote, urlsplit

import aiomqtt

from framelore.config.errors import InputError
from framelore.config.mqtt import MqttSettings


def broker_options(settings: MqttSettings) -> dict[str, Any]:
    """Arguments of aiomqtt's Client."""
    url = urlsplit(settings.url.get_secret_value() if settings.url else "")
    try:
        tls = ssl.create_default_context(cafile=settings.ca_file) if url.scheme == "mqtts" else None
    except ssl.SSLError:
        raise InputError("mqtt.ca_file: it holds no certificate in PEM form.") from None
    except OSError as error:
        raise InputError(f"mqtt.ca_file: {error.strerror}.") from None
    return {
        "hostname": url.hostname or "",
        "port": url.port or (8883 if tls else 1883),
        "username": unquote(url.username) if url.username else None,
        "password": unquote(url.password) if url.password else None,
        "tls_context": tls,
        "protocol": aiomqtt.ProtocolVersion.V5 if settings.version == "5" else aiomqtt.ProtocolVersion.V311,
    }
