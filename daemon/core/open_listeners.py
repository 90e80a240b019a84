"""Refuses an SRT listener that anyone could send to. The daemon's token does not guard that port."""

from pydantic import SecretStr

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.config.streams import StreamSettings
from framelore.daemon.core.origins import is_loopback
from framelore.ingest.sources.base import Finder, Source
from framelore.ingest.sources.srt import unlocked_host


def check_listener(key: str, url: SecretStr | None, settings: Settings) -> None:
    """Raises InputError."""
    host = unlocked_host(url.get_secret_value()) if url else None
    if host and not (settings.no_token or is_loopback(host)):
        raise InputError(
            f"{key}: others may reach this SRT listener, so it needs a passphrase: add &passphrase= and 10 to 79 "
            "characters to its URL, and give the encoder the same. To let in everyone who can reach it, set "
            "FRAMELORE_NO_TOKEN=true."
        )


def guarded(find: Finder, settings: Settings) -> Finder:
    """For a stream that was stored, which must not keep the others from starting."""

    def find_if_safe(stream: str, own: StreamSettings) -> Source:
        check_listener(f"streams.{stream}.url", own.url, settings)
        return find(stream, own)

    return find_if_safe
