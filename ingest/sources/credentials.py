"""Finds the user and password in a camera's URL, also where they were typed without percent-encoding."""

import ipaddress
import re
from urllib.parse import unquote_to_bytes

from framelore.config.errors import InputError

ADDRESS = re.compile(r"(?P<host>\[[0-9A-Fa-f:.]+(?:%[\w.%-]+)?\]|[\w.-]+)(?::(?P<port>\d{1,5}))?(?:[/?].*)?")
STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
RESERVED = re.compile(rb"[^!-~]|[%/?#@]")
MAX_LOGIN = 127
"""Characters of user and password, once encoded. FFmpeg cuts off the rest without a word."""
BARE, DOTTED, NUMERIC = range(3)
"""How surely a word is a host, and not a piece of a password or a path."""


def encode_login(url: str) -> str:
    """The same URL, as FFmpeg must be given it. Raises InputError, which never quotes it."""
    scheme, _, rest = url.strip().partition("://")
    if re.search(r"[\x00-\x1f\x7f]", rest):
        raise InputError("the camera's URL holds a line break or another control character.")
    login, address = _split(rest)
    if not login:
        return f"{scheme}://{address}"
    typed = login.encode() if STRAY_PERCENT.search(login) else unquote_to_bytes(login)
    encoded = RESERVED.sub(lambda match: b"%%%02X" % match[0][0], typed).decode()
    if len(encoded) > MAX_LOGIN:
        raise InputError(f"the camera's user and password are too long: {MAX_LOGIN} characters, once percent-encoded.")
    return f"{scheme}://{encoded}@{address}"


def _split(rest: str) -> tuple[str, str]:
    """A wrong guess would send the password to another host, so a doubt is an error."""
    authority = re.split(r"[/?#]", rest)[0]
    readings: dict[int, int] = {}
    for start in (0, *(mark.end() for mark in re.finditer("@", rest))):
        address = ADDRESS.fullmatch(rest, start)
        # Only a password is taken to hold what ends an address, and it follows a colon.
        if address and int(address["port"] or 0) < 2**16 and (start <= len(authority) or ":" in authority):
            readings[start] = _rank(address["host"])
    if not readings:
        raise InputError("the camera's URL has no valid host and port. Write rtsp://user:password@host:554/path.")
    start, *rivals = sorted(readings, key=lambda start: -readings[start])
    is_standard = start <= len(authority)
    if rivals and (readings[rivals[0]] == readings[start] or not (is_standard or readings[start] == NUMERIC)):
        raise InputError("it is unclear where the password ends in the camera's URL. In it, write @ %40, / %2F, ? %3F.")
    return rest[: max(start - 1, 0)], rest[start:]


def _rank(host: str) -> int:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return DOTTED if "." in host or host == "localhost" else BARE
    return NUMERIC
