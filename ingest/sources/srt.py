"""A broadcast over SRT, in caller mode (we call its server) or listener mode (its encoder calls)."""

import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import unquote, urlsplit

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.sources.base import Connection, Outage, Source
from framelore.ingest.sources.byte_streams import ByteStream, live_tracks, open_media, read_live
from framelore.ingest.sources.http_client import STALLED
from framelore.ingest.sources.libsrt import Option, Rejection, SrtSocket, library
from framelore.ingest.types.starvation import run_time

CALL_MILLISECONDS = 3000
"""For a server to answer."""
LISTEN_SECONDS = 5.0
"""With no caller for this long, the stream is reported down."""
STALL_SECONDS = 4.0
"""Without data, beyond the latency."""
TICK_MILLISECONDS = 100
MAX_MILLISECONDS = 10_000
"""A larger latency is in microseconds, as FFmpeg and OBS write it. Other tools write milliseconds."""
SILENCE = "the server did not answer in time. Check its address and port, and that UDP gets through."
REASONS: dict[int, str] = {
    Rejection.BADSECRET: "the server refused the passphrase. Check it in the URL.",
    Rejection.UNSECURE: "only one side has a passphrase. Check it in the URL, and on the server.",
    Rejection.TIMEOUT: SILENCE,
    Rejection.UNKNOWN: SILENCE,
}
REFUSED = "the server refused the call. Check streamid and passphrase in the URL, and that the stream is published."


class SrtSource(Source):
    def __init__(self, url: str, settings: StreamSettings) -> None:
        """Raises InputError."""
        address, given = _parts(url)
        self._listens = given.get("mode") == "listener"
        self._host, self._port = _address(address, self._listens)
        self._options = _options(given)
        self._languages, self._sound_track = settings.languages, settings.sound_track
        self.is_pulled = not self._listens
        library()

    @contextmanager
    def connect(self, stop: threading.Event) -> Iterator[Connection]:
        try:
            family, *_, (host, *_) = min(socket.getaddrinfo(self._host, self._port, type=socket.SOCK_DGRAM))
        except (OSError, UnicodeError):
            raise Outage("the server can't be reached. Check its address and the network.") from None
        with ExitStack() as stack:
            link = stack.enter_context(closing(SrtSocket()))
            for option, value in self._options.items():
                link.set(option, value)
            if self._listens:
                if not link.listen(family, str(host), self._port):
                    raise Outage("the port can't be listened on. Check the address, and that nothing else uses it.")
                link = stack.enter_context(closing(_await_caller(link, stop)))
            elif (reason := link.connect(family, str(host), self._port)) is not None:
                raise Outage(REASONS.get(reason, REFUSED))
            feed = ByteStream(self._messages(link, stop))
            container = stack.enter_context(open_media(feed))
            tracks = live_tracks(container, feed, self._languages, self._sound_track)
            yield Connection(tracks, read_live(container, tracks, feed))

    def _messages(self, link: SrtSocket, stop: threading.Event) -> Iterator[bytes]:
        timeout = STALL_SECONDS + int(self._options.get(Option.LATENCY, 0)) / 1000
        heard = run_time()
        while not stop.is_set() and (message := link.receive()) is not None:
            if message:
                yield message
                heard = run_time()
            elif run_time() - heard > timeout:
                raise Outage(STALLED)


def unlocked_host(url: str) -> str | None:
    """Where the URL would wait for a caller and ask for no passphrase. None for any other URL."""
    address, given = _parts(url)
    if address.lower().startswith("srt://") and given.get("mode") == "listener" and not given.get("passphrase"):
        # A malformed one never listens, and says why when it is played.
        with suppress(InputError):
            return _address(address, True)[0]
    return None


def _parts(url: str) -> tuple[str, dict[str, str]]:
    scheme, mark, rest = url.partition("://")
    # A stream id may begin with '#', which here is no fragment.
    address, _, query = rest.strip().partition("?")
    pairs = (pair.partition("=") for pair in query.split("&"))
    return scheme + mark + address, {name: unquote(value) for name, _, value in pairs}


def _await_caller(listener: SrtSocket, stop: threading.Event) -> SrtSocket:
    deadline = run_time() + LISTEN_SECONDS
    while not (caller := listener.accept()):
        if stop.wait(TICK_MILLISECONDS / 1000) or run_time() > deadline:
            raise Outage("no encoder has called. Check its address and passphrase, and that UDP gets through.")
    return caller


def _address(address: str, listens: bool) -> tuple[str, int]:
    try:
        parts = urlsplit(address)
        if parts.port and (host := parts.hostname or listens * "0.0.0.0"):
            return host, parts.port
    except ValueError:
        pass
    raise InputError("an SRT address needs a host and a port, as in srt://host:9000?streamid=NAME.")


def _options(given: dict[str, str]) -> dict[Option, int | bytes]:
    options: dict[Option, int | bytes] = {Option.CONNTIMEO: CALL_MILLISECONDS, Option.RCVTIMEO: TICK_MILLISECONDS}
    if given.get("mode", "caller") not in ("caller", "listener"):
        raise InputError("an SRT mode is caller or listener.")
    for option, least, most in ((Option.PASSPHRASE, 10, 79), (Option.STREAMID, 1, 512)):
        if value := given.get(option.name.lower(), "").encode():
            if not least <= len(value) <= most:
                raise InputError(f"an SRT {option.name.lower()} has {least} to {most} characters.")
            options[option] = value
    if latency := given.get("latency"):
        if not latency.isdecimal() or len(latency) > 8 or int(latency) > 1000 * MAX_MILLISECONDS:
            raise InputError("an SRT latency is a whole number of milliseconds, up to 10000.")
        options[Option.LATENCY] = int(latency) // (1000 if int(latency) > MAX_MILLISECONDS else 1)
    return options
