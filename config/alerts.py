"""Where alerts go."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, HttpUrl, SecretStr

from framelore.config.base import Key, Section
from framelore.config.names import Name

# These describe the body or the connection, which are ours.
RESERVED_HEADERS = ("content-length", "content-type", "transfer-encoding", "connection", "idempotency-key")


def _check_webhook_url(url: SecretStr) -> SecretStr:
    try:
        return SecretStr(str(HttpUrl(url.get_secret_value())))
    except ValueError:
        raise ValueError("write it as http://host/path or https://…") from None


def _check_headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    for name in headers:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise ValueError("a header's name has only letters, digits, '-' and '_'")
        if name.lower() in RESERVED_HEADERS:
            raise ValueError(f"{name} is set by framelore")
    return headers


def _check_public(url: HttpUrl) -> HttpUrl:
    if url.username or url.password or url.query or url.fragment:
        raise ValueError("give only a scheme, a host and a path, since every alert repeats it")
    return url


class WebhookSettings(Section):
    url: Annotated[SecretStr, AfterValidator(_check_webhook_url)]
    headers: Annotated[dict[str, Key], AfterValidator(_check_headers)] = {}
    watches: tuple[Name, ...] = ()
    """Whose alerts it gets. Empty is all."""


class AlertSettings(Section):
    public_url: Annotated[HttpUrl, AfterValidator(_check_public)] | None = None
    """What the links in alerts start with."""
    link_hours: float = Field(72, gt=0, le=366 * 24)
    """How long a signed link is valid, from when its alert is sent."""
    webhooks: dict[Name, WebhookSettings] = Field({}, max_length=100)
