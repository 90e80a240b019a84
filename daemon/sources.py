"""The streams that `serve` is given on its command line."""

import re
import unicodedata
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from framelore.config.errors import InputError


def named_sources(sources: list[str]) -> dict[str, dict[str, str]]:
    """`[NAME=]URL` arguments as the `streams` table of the settings."""
    streams: dict[str, dict[str, str]] = {}
    for source in sources:
        if (named := re.fullmatch(r"([^=:/\\]+)=(.+)", source, re.DOTALL)) and not Path(source).exists():
            name, url = named.groups()
            if name in streams:
                raise InputError(f"Two streams are named {name}.")
        else:
            url, base = source, _default_name(source)
            name = next(one for n in count(1) if (one := base if n == 1 else f"{base}-{n}") not in streams)
        streams[name] = {"url": url}
    return streams


def name_from(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_-]+", "-", letters)[:60].strip("-_") or "stream"


def _default_name(url: str) -> str:
    # A URL may hold a stream key or a password, also where it is mistyped, and names are shown everywhere.
    if "://" not in url:
        return name_from(Path(url).stem) if ":" not in url or Path(url).exists() else "stream"
    try:
        return name_from(urlsplit("//" + url.partition("://")[2].rpartition("@")[2]).hostname or "")
    except ValueError:
        return "stream"
