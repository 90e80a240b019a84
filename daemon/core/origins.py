"""Checks of Origin and Host, against cross-site requests and DNS rebinding."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers

DEFAULT_PORTS = {"http": 80, "https": 443}
PRIVATE_SUFFIXES = (".local", ".internal", ".home.arpa", ".localhost")
"""Nobody can register a name under these."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def host_name(headers: Headers) -> str:
    try:
        return (urlsplit(f"//{headers.get('host', '')}").hostname or "").removesuffix(".")
    except ValueError:
        return ""


def is_own_name(name: str, listed: Collection[str], loopback: bool) -> bool:
    """DNS rebinding: anyone can point a name at this machine, and their pages are then same-origin with ours."""
    if name in listed or is_loopback(name):
        return True
    if loopback or not name:
        return name.endswith(".localhost")
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return "." not in name or name.endswith(PRIVATE_SUFFIXES)


def is_cross_origin(headers: Headers) -> bool:
    if "origin" in headers:
        return not _is_same(headers["origin"], headers.get("host", ""))
    # A picture or a script that a page embeds is fetched with no Origin. A link that someone follows is fine.
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return foreign and headers.get("sec-fetch-dest") != "document"


def _is_same(origin: str, host: str) -> bool:
    try:
        page, asked = urlsplit(origin), urlsplit(f"//{host}")
        default = DEFAULT_PORTS.get(page.scheme)
        return bool(page.hostname) and (page.hostname, page.port or default) == (asked.hostname, asked.port or default)
    except ValueError:
        return False
