"""The MQTT broker."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from framelore.config.base import Section, UserPath

TOPIC = r"^[\w-]+(/[\w-]+)*$"


class MqttSettings(Section):
    url: SecretStr | None = None
    """mqtt://user:password@host:port, or mqtts:// for TLS."""
    prefix: str = Field("framelore", pattern=TOPIC)
    version: Literal["5", "3.1.1"] = "5"
    ca_file: UserPath | None = None
    """The CA that signed the broker's certificate, where the system does not know it."""
    control: bool = False
    """Whoever may publish to the broker can pause streams, switch watches and set the mode."""
    discovery: bool = True
    """Home Assistant discovery of streams and watches."""
    discovery_prefix: str = Field("homeassistant", pattern=TOPIC)

    @model_validator(mode="after")
    def _check_prefixes(self) -> Self:
        if self.prefix == self.discovery_prefix:
            raise ValueError("prefix and discovery_prefix must differ")
        return self

    @field_validator("url")
    @classmethod
    def _names_a_broker(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            parts = urlsplit(url.get_secret_value()) if url else None
            # A name that can't be looked up, such as "a..b", fails to encode.
            host = (parts.hostname or "").encode("idna") if parts else None
            if not parts or (parts.scheme in ("mqtt", "mqtts") and host and parts.port != 0):
                return url
        except ValueError:
            pass
        raise ValueError("write it as mqtt://user:password@host:port or mqtts://…, with odd characters %-encoded")
