"""The sources that WebRTC URLs lead to, and the sessions of those who publish."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from framelore.config.settings import Settings
from framelore.config.streams import StreamSettings
from framelore.ingest.sources.base import Source
from framelore.ingest.sources.registry import find_source
from framelore.ingest.sources.webrtc.peers import Peers
from framelore.ingest.sources.webrtc.queue import PeerQueue
from framelore.ingest.sources.webrtc.tracks import STALL_SECONDS
from framelore.ingest.sources.webrtc.whep import WhepSource
from framelore.ingest.sources.webrtc.whip import WhipSource

if TYPE_CHECKING:
    from framelore.ingest.sources.webrtc.peer import Peer


@dataclass(frozen=True)
class WhipSession:
    id: str
    peer: "Peer"

    @property
    def is_sending(self) -> bool:
        queue = self.peer.queue
        return not queue.closed and queue.silence < STALL_SECONDS


class WebRtc:
    def __init__(self, settings: Settings, on_drop: Callable[[str], None]) -> None:
        """`on_drop` is given a stream's name for each frame that is dropped."""
        self.peers = Peers(settings.webrtc, on_drop)
        self.sessions: dict[str, WhipSession] = {}
        """The latest of each stream, also after its end."""
        self._logins: dict[str, asyncio.Task[None]] = {}

    def hang_up_after(self, stream: str, login_end: Callable[[], Awaitable[None]]) -> None:
        """A page that publishes under a login must not outlast it, also where its tab is asleep."""
        peer = self.sessions[stream].peer

        async def wait() -> None:
            await login_end()
            await peer.close()

        for name in [name for name in self._logins if name == stream or name not in self.sessions]:
            self._logins.pop(name).cancel()
        self._logins[stream] = asyncio.create_task(wait())

    def find(self, stream: str, settings: StreamSettings) -> Source:
        scheme = scheme_of(settings)
        if scheme == "whip":
            return WhipSource(lambda: self._queue(stream))
        if settings.url and scheme in ("whep", "wheps"):
            return WhepSource(stream, settings.url.get_secret_value(), settings, self.peers)
        return find_source(stream, settings)

    async def aclose(self) -> None:
        for task in self._logins.values():
            task.cancel()
        await asyncio.gather(*self._logins.values(), return_exceptions=True)
        await self.peers.aclose()

    def _queue(self, stream: str) -> PeerQueue | None:
        session = self.sessions.get(stream)
        return session.peer.queue if session else None


def scheme_of(settings: StreamSettings) -> str:
    scheme, mark, _ = (settings.url.get_secret_value() if settings.url else "").partition("://")
    return scheme.lower() if mark else ""
