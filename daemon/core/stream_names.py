"""The streams that `serve` is given on its command line."""

import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from anyascii import anyascii

from framelore.config.errors import InputError

NAME_CHARACTERS = 60
"""Of the 64 that a name may have. The rest is for its number."""


def named_sources(sources: list[str]) -> dict[str, dict[str, str]]:
    """`[NAME=]URL` arguments as the `streams` table of the settings."""
    streams: dict[str, dict[str, str]] = {}
    for source in sources:
        if (named := re.fullmatch(r"([^=:/\\]+)=(.+)", source, re.DOTALL)) and not os.path.exists(source):
            name, url = named.groups()
            if name in streams:
                raise InputError(f"Two streams are named {name}.")
        else:
            url, name = source, next(one for one in names_from(_title(source)) if one not in streams)
        streams[name] = {"url": url}
    return streams


def names_from(text: str) -> Iterator[str]:
    """A stream's name for any text, and then the same with 2, 3 and so on."""
    base = re.sub(r"[^A-Za-z0-9_-]+", "-", anyascii(text)).lstrip("-_")[:NAME_CHARACTERS].rstrip("-_") or "stream"
    yield base
    for number in count(2):
        yield f"{base[: 63 - len(str(number))]}-{number}"


def _title(url: str) -> str:
    # A URL may hold a stream key or a password, also where it is mistyped, and names are shown everywhere.
    if "://" not in url:
        return Path(url).stem if ":" not in url or os.path.exists(url) else ""
    try:
        return urlsplit("//" + url.partition("://")[2].rpartition("@")[2]).hostname or ""
    except ValueError:
        return ""
