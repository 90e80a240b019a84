"""The daemon's entry point. It imports little, so that recording begins soon after the command is given."""

import asyncio
import socket
import time
from collections.abc import Callable
from importlib import import_module

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.daemon.core.open_listeners import check_listener
from framelore.daemon.core.origins import is_loopback
from framelore.daemon.streams.early_start import early_start
from framelore.ingest.types.wall_clock import SteadyClock
from framelore.models.client import Workers


async def serve(
    settings: Settings, stop: asyncio.Event, workers: Workers | None = None, clock: Callable[[], float] = time.time
) -> None:
    _check_access(settings)
    with _listen(settings.host, settings.port) as listener:
        steady = SteadyClock(clock)
        async with early_start(settings, steady) as start:
            await asyncio.to_thread(import_module, "framelore.daemon.lifecycle")
            from framelore.daemon.lifecycle import run_daemon

            await run_daemon(settings, listener, start, stop, workers, steady)


def _check_access(settings: Settings) -> None:
    if settings.read_token and settings.token in (None, settings.read_token):
        raise InputError("read_token: set `token` too, for the admin, and to something else.")
    if not (settings.token or settings.no_token or is_loopback(settings.host)):
        raise InputError(
            f"Others may reach {settings.host or 'every address'}, so it needs a token: set FRAMELORE_TOKEN to a long "
            "random text. To let in everyone who can reach it, set FRAMELORE_NO_TOKEN=true."
        )
    for name in settings.streams:
        check_listener(f"streams.{name}.url", settings.stream(name).url, settings)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise InputError(f"Can't listen on {host}, port {port}: {cause}. Give another --host or --port.") from None
