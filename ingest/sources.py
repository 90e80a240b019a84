"""What a live URL leads to."""

from pathlib import Path
from urllib.parse import unquote

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.camera import Camera
from framelore.ingest.connection import Source
from framelore.ingest.paced import PacedFile

NETWORK_SCHEMES = frozenset({"rtsp", "rtsps", "rtmp", "rtmps", "srt", "http", "https", "whip", "whep", "wheps"})
"""A URL with one of these never leads to a local file or device."""


def find_source(stream: str, settings: StreamSettings) -> Source:
    """It blocks. Raises InputError where trying again can't help."""
    if settings.url is None:
        raise InputError(f"streams.{stream}.url is not set.")
    url = settings.url.get_secret_value()
    scheme, mark, rest = url.partition("://")
    if mark and scheme.lower() in ("rtsp", "rtsps"):
        return Camera(f"{scheme.lower()}://{rest}", settings)
    if mark and scheme.lower() == "file":
        return PacedFile(Path(unquote(rest)), settings)
    # An error about a file gives its name, and a mistyped URL may hold a password.
    if mark or ("@" in url and ":" in url and not Path(url).exists()):
        raise InputError(f"streams.{stream}.url: give a URL that starts with rtsp:// or rtsps://, or a file.")
    return PacedFile(Path(url), settings)
