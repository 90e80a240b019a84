"""WHEP: a stream that is pulled from a WebRTC server."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

import httpx

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.sources.base import Connection, Outage, Source
from framelore.ingest.sources.credentials import encode_login
from framelore.ingest.sources.http_client import STALLED, STATUSES, explain, refused_login, resolve, trust
from framelore.ingest.sources.webrtc.peers import MAX_SDP_BYTES, SDP, Peers
from framelore.ingest.sources.webrtc.queue import PeerQueue
from framelore.ingest.sources.webrtc.tracks import POLL_SECONDS, nothing, receive
from framelore.ingest.types.starvation import run_time

T = TypeVar("T")

ANSWER_SECONDS = 8.0
"""For the server to answer, and then for its first frame. More suits slow links, and holds up a shutdown."""
KEYFRAME_SECONDS = 20.0
"""More, for the first keyframe: a server can't ask a camera for one."""
TEARDOWN_SECONDS = 1.0
"""For the server to take the DELETE. One that misses it sees the connection close."""
LOOP_SECONDS = 20.0
"""For the event loop to do a step. The longest waits 5 s for a STUN server, but the loop may have ended."""
MAX_REDIRECTS = 5
KEEPS_METHOD = (307, 308)
UNACCEPTED = "Check that the URL is a WHEP address, and that the stream is H.264 or VP8, with Opus, G.722 or G.711."
CLOSED = "the server closed the connection. Check that the stream is published, and has no B-frames."
NO_KEY = "no key frame came. Set the source's key frame interval to a few seconds."
SILENT = "the server answered, but no media came. Check that UDP passes between the two machines."


class WhepSource(Source):
    is_pulled = True

    def __init__(self, stream: str, url: str, settings: StreamSettings, peers: Peers) -> None:
        """Raises InputError."""
        try:
            scheme, _, rest = encode_login(url).partition("://")
            address = httpx.URL(f"{'https' if scheme.lower() == 'wheps' else 'http'}://{rest}")
        except (InputError, httpx.InvalidURL):
            address = httpx.URL()
        if not address.host or not 0 < (address.port or 1) < 65536:
            raise InputError(
                f"streams.{stream}.url: write whep://user:password@host:port/path, with the password percent-encoded."
            )
        try:
            self._tls = trust(settings.ca_file)
        except InputError as error:
            raise InputError(f"streams.{stream}.{error}") from None
        self._stream = stream
        self._peers = peers
        self._url = address.copy_with(username=None, password=None)
        self._login = (address.username, address.password) if address.userinfo else None
        self._headers = {name: value.get_secret_value() for name, value in settings.headers.items()}

    @contextmanager
    def connect(self, stop: threading.Event) -> Iterator[Connection]:
        peer, session = self._run(self._peers.open(self._stream)), None
        with httpx.Client(verify=self._tls, timeout=ANSWER_SECONDS, trust_env=False) as http:
            try:
                answer, session = self._post(http, self._run(peer.offer()))
                try:
                    if not stop.is_set():
                        self._run(peer.accept(answer))
                except InputError as error:
                    raise Outage(f"the server's answer can't be used: {error}. {UNACCEPTED}") from None
                with receive(peer.queue, stop, STALLED) if _begins(peer.queue, stop) else nothing() as connection:
                    yield connection
                if not stop.is_set():
                    raise Outage(CLOSED)
            finally:
                if session:
                    with suppress(httpx.HTTPError):
                        http.send(self._request(http, "DELETE", session, timeout=TEARDOWN_SECONDS), stream=True).close()
                peer.queue.close()

    def _post(self, http: httpx.Client, offer: str) -> tuple[str, httpx.URL | None]:
        """The answer, and the session's address."""
        url = self._url
        try:
            for _ in range(MAX_REDIRECTS + 1):
                request = self._request(http, "POST", url, content=offer)
                request.headers.update({"Content-Type": SDP, "Accept": SDP})
                with closing(http.send(request, stream=True)) as reply:
                    status, location = reply.status_code, reply.headers.get("location")
                    if reply.is_success:
                        return _text(reply), url.join(location) if location else None
                if unsupported := refused_login(reply, ("basic",)):
                    raise unsupported
                if status not in KEEPS_METHOD or not location:
                    raise Outage(STATUSES.get(status, f"the server refused the offer ({status}). {UNACCEPTED}"))
                url = resolve(url, location)
                if url.scheme != "https" and self._url.scheme == "https":
                    raise Outage("the server redirects to an address that is not encrypted. Use that with whep://.")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Outage(explain(error)) from None
        raise Outage("the server redirects without end. Check the URL.")

    def _request(self, http: httpx.Client, method: str, url: httpx.URL, **options: Any) -> httpx.Request:
        """Only the server that the user named is given the secrets."""
        request = http.build_request(method, url, **options)
        if (url.scheme, url.host, url.port) != (self._url.scheme, self._url.host, self._url.port):
            return request
        request.headers.update(self._headers)
        return next(httpx.BasicAuth(*self._login).auth_flow(request)) if self._login else request

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._peers.loop).result(LOOP_SECONDS)


def _begins(queue: PeerQueue, stop: threading.Event) -> bool:
    """Wait for the first frame."""
    deadline = queue.run_clock.now() + ANSWER_SECONDS
    while not queue.codecs(POLL_SECONDS, of_all=False):
        if stop.is_set():
            return False
        # Video that is joined between keyframes may take longer to begin.
        if queue.closed or queue.run_clock.now() > deadline + (KEYFRAME_SECONDS if queue.heard else 0):
            raise Outage((queue.fault or CLOSED) if queue.closed else NO_KEY if queue.heard else SILENT)
    return True


def _text(reply: httpx.Response) -> str:
    body, deadline = b"", run_time() + ANSWER_SECONDS
    for part in reply.iter_bytes():
        body += part
        if len(body) > MAX_SDP_BYTES or run_time() > deadline:
            raise Outage(f"the server's reply is too long to be an answer. {UNACCEPTED}")
    return body.decode(errors="replace")
