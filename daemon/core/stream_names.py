"""The streams that `serve` is given on its command line."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from framelore.config.errors import InputError
from framelore.config.names import names_from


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


def _title(url: str) -> str:
    # A URL may hold a stream key or a password, also where it is mistyped, and names are shown everywhere.
    if "://" not in url:
        return Path(url).stem if ":" not in url or os.path.exists(url) else ""
    return host_of(url)


def host_of(url: str) -> str:
    try:
        return urlsplit("//" + url.partition("://")[2].rpartition("@")[2]).hostname or ""
    except ValueError:
        return ""
