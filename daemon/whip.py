"""WebRTC in the daemon: the routes that publishers use, and the sources that WebRTC URLs lead to."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from fastapi import APIRouter

from framelore.config.settings import Settings
from framelore.config.streams import StreamSettings
from framelore.ingest.connection import Source
from framelore.ingest.sources import find_source

if TYPE_CHECKING:
    from framelore.daemon.service import Service


class WebRtc:
    def __init__(self, settings: Settings, on_drop: Callable[[str], None]) -> None:
        """`on_drop` is given a stream's name for each frame that is dropped."""
        self._settings = settings
        self._on_drop = on_drop

    def find(self, stream: str, settings: StreamSettings) -> Source:
        return find_source(stream, settings)

    async def aclose(self) -> None:
        pass


def whip_routes(service: "Service") -> APIRouter:
    return APIRouter()
