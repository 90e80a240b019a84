"""Links that open one frame or clip without the token, for a while."""

import hmac
import json
import os
import secrets
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from framelore.config.alerts import AlertSettings

FILE_NAME = "links.key"
KEY_BYTES = 32
SIGNED_PATHS = ("/api/frames/", "/api/clips")


class Signer:
    def __init__(self, key: bytes, token: str) -> None:
        # A new token withdraws every link. The random key keeps a link from being a way to test guesses at the token.
        self._key = hmac.digest(key, token.encode(), "sha256")

    def sign(self, link: str, expiry: float) -> str:
        path, _, query = link.partition("?")
        query = f"{query}{'&' if query else ''}expires={int(expiry)}"
        return f"{path}?{query}&signature={self._signature(unquote(path), parse_qsl(query))}"

    def expiry(self, path: str, query: str) -> int | None:
        """None unless this very link was signed."""
        fields = parse_qsl(query, keep_blank_values=True)
        signed = [field for field in fields if field[0] != "signature"]
        if hmac.compare_digest(dict(fields).get("signature", "").encode(), self._signature(path, signed).encode()):
            return int(dict(signed)["expires"])
        return None

    def _signature(self, path: str, fields: list[tuple[str, str]]) -> str:
        return hmac.new(self._key, json.dumps([path, sorted(fields)]).encode(), "sha256").hexdigest()[:32]


def public_link(
    link: str | None, signer: Signer | None, alerts: AlertSettings, now: float, home: str = ""
) -> str | None:
    """For whoever has no token. `home` stands in for a `public_url` that is not set."""
    if not link:
        return None
    signed = signer.sign(link, now + alerts.link_hours * 3600) if signer else link
    return str(alerts.public_url or home).rstrip("/") + signed


def read_signer(data: Path, token: str) -> Signer | None:
    try:
        key = (data / FILE_NAME).read_bytes()
    except FileNotFoundError:
        return None
    return Signer(key, token) if len(key) == KEY_BYTES else None


def read_or_make_signer(data: Path, token: str) -> Signer:
    if signer := read_signer(data, token):
        return signer
    key = secrets.token_bytes(KEY_BYTES)
    with open(data / FILE_NAME, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(key)
    return Signer(key, token)
