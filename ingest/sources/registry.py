"""Picks the kind of source for a live URL, by its scheme."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.sources.base import Source
from framelore.ingest.sources.http import HttpSource
from framelore.ingest.sources.paced_file import PacedFile
from framelore.ingest.sources.rtmp import RtmpSource
from framelore.ingest.sources.rtsp import RtspSource
from framelore.ingest.sources.srt import SrtSource

KINDS: dict[str, Callable[[str, StreamSettings], Source]] = {
    "rtsp": RtspSource,
    "rtsps": RtspSource,
    "rtmp": RtmpSource,
    "rtmps": RtmpSource,
    "srt": SrtSource,
    "http": HttpSource,
    "https": HttpSource,
}
NETWORK_SCHEMES = frozenset({*KINDS, "whip", "whep", "wheps"})
"""A URL with one of these never leads to a local file or device."""


def find_source(stream: str, settings: StreamSettings) -> Source:
    """It blocks. Raises InputError where trying again can't help."""
    if settings.url is None:
        raise InputError(f"streams.{stream}.url is not set.")
    url = settings.url.get_secret_value()
    scheme, mark, rest = url.partition("://")
    if mark and (kind := KINDS.get(scheme.lower())):
        try:
            return kind(f"{scheme.lower()}://{rest.strip()}", settings)
        except InputError as error:
            raise InputError(f"streams.{stream}.url: {error}") from None
    if mark and scheme.lower() == "file":
        return PacedFile(Path(unquote(rest)), settings)
    # An error about a file gives its name, and a mistyped URL may hold a password.
    if mark or ("@" in url and ":" in url and not Path(url).exists()):
        known = ", ".join(f"{one}://" for one in sorted(NETWORK_SCHEMES))
        raise InputError(f"streams.{stream}.url: give a file, or a URL that starts with one of {known}.")
    return PacedFile(Path(url), settings)
