"""Opens and closes WebRTC peers. aiortc is imported when the first is needed, so that nobody else waits for it."""

import asyncio
import importlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from framelore.config.webrtc import WebRtcSettings

if TYPE_CHECKING:
    from framelore.ingest.sources.webrtc.peer import Peer

SDP = "application/sdp"
MAX_SDP_BYTES = 64 * 1024
"""A browser's offer has about 8 kB."""


class Peers:
    """Built inside the running loop, on which its peers live."""

    def __init__(self, settings: WebRtcSettings, on_drop: Callable[[str], None]) -> None:
        self.loop = asyncio.get_running_loop()
        self._settings = settings
        self._on_drop = on_drop
        self._open: set[Peer] = set()

    async def open(self, stream: str) -> "Peer":
        module = await asyncio.to_thread(importlib.import_module, "framelore.ingest.sources.webrtc.peer")
        peer: Peer = module.Peer(stream, self._settings.stun, partial(self._on_drop, stream))
        self._open.add(peer)
        peer.when_closed(lambda: self._open.discard(peer))
        return peer

    async def aclose(self) -> None:
        await asyncio.gather(*(peer.close() for peer in self._open))
