"""Every HTTP request of a source. FFmpeg gets bytes and never an address, so nothing can lead it to a local file."""

import ssl
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

import httpx

from framelore.config.errors import InputError
from framelore.ingest.sources.auth_challenges import HTTP_DIGESTS, AnyDigest, digests, of_response
from framelore.ingest.sources.base import Outage
from framelore.ingest.types.starvation import run_time

TIMEOUT = httpx.Timeout(5.0, connect=8.0)
"""Seconds of silence that make a stall. More suits slow cameras and links, and finds a stall later."""
MAX_REDIRECTS = 10
MAX_DOWNLOAD_SECONDS = 60.0
"""For a whole playlist, page or segment. A server that trickles is never silent for long enough to have stalled."""
PUBLIC_HEADERS = frozenset({"user-agent", "referer", "origin", "accept", "accept-language"})
"""What a browser tells every host, and a broadcast's other hosts ask for. All else goes only to the URL's own."""
STALLED = "the stream stalled: the server stopped sending. Check the source and the network."
CLOSED = "the server closed the connection. Check that the source is on."
STATUSES = {
    401: "the server refused the password (401). Check the user and password in the URL, and the headers.",
    403: "the server forbids this request (403). Check the headers, and that the address has not expired.",
    404: "the server has no such stream (404). Check the path in the URL, and that it is published.",
}


class HttpRefusal(Outage):
    def __init__(self, status: int) -> None:
        super().__init__(STATUSES.get(status, f"the server answered with an error ({status}). Check the source."))
        self.status = status


def trust(ca_file: Path | None) -> ssl.SSLContext:
    """Raises InputError."""
    if ca_file is None:
        return httpx.create_ssl_context()
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise InputError(f"ca_file {ca_file}: it holds no certificate in PEM format.") from None
    except OSError as error:
        raise InputError(f"ca_file {ca_file}: {error.strerror}.") from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # Strict is Python's default from 3.13. It refuses an authority that `openssl req -x509` made, for lack of keyUsage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def resolve(base: httpx.URL, reference: str) -> httpx.URL:
    """Where a redirect, a playlist or a page points."""
    try:
        url = base.join(reference.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise Outage("the source points to something that is not an http(s) address, which is refused.")


class HttpClient:
    """One connection's requests, with their cookies. Several threads may use it."""

    def __init__(self, home: httpx.URL, headers: Mapping[str, str], context: ssl.SSLContext) -> None:
        """The headers, and the password in `home`, belong to its host."""
        self._home = home
        self._headers = httpx.Headers(headers)
        self._auth: httpx.Auth | None = None
        agent = {"User-Agent": f"framelore/{version('framelore')}"}
        self._client = httpx.Client(verify=context, timeout=TIMEOUT, headers=agent)
        self.cookies = self._client.cookies

    def close(self) -> None:
        self._client.close()

    def introduce(self, headers: Mapping[str, str]) -> None:
        """Go on as whoever found the address: a site may serve nobody else. The user's own headers still count."""
        self._client.headers.update({name: value for name, value in headers.items() if name.lower() in PUBLIC_HEADERS})

    @contextmanager
    def open(self, url: httpx.URL, span: str | None = None) -> Iterator[httpx.Response]:
        """`span` is a range of bytes. Raises Outage, also for a failure while the body is read."""
        try:
            with closing(self._follow(url, span)) as response:
                if not response.is_success:
                    raise HttpRefusal(response.status_code)
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Outage(explain(error)) from None

    def get(self, url: httpx.URL, limit: int, span: tuple[int, int] | None = None) -> tuple[bytes, httpx.Response]:
        """`span` is an offset and a length."""
        with self.open(url, f"{span[0]}-{sum(span) - 1}" if span else None) as response:
            content = read_all(response.iter_bytes(), limit)
        return content[span[0] : sum(span)] if span and response.status_code != 206 else content, response

    def _follow(self, url: httpx.URL, span: str | None) -> httpx.Response:
        for _ in range(MAX_REDIRECTS + 1):
            response = self._send(url, span)
            if response.status_code == 401 and self._is_home(url) and self._home.userinfo and not self._auth:
                response.close()
                self._auth = _auth_for(response)(self._home.username, self._home.password)
                response = self._send(url, span)
            if not response.has_redirect_location:
                return response
            response.close()
            url = resolve(url, response.headers["location"])
        raise Outage("the server redirects in a circle. Check the URL.")

    def _send(self, url: httpx.URL, span: str | None) -> httpx.Response:
        home = self._is_home(url)
        headers = {name: value for name, value in self._headers.items() if home or name in PUBLIC_HEADERS}
        if span:
            headers["range"] = f"bytes={span}"
        if home and self._home.userinfo:
            url = url.copy_with(userinfo=b"")
        request = self._client.build_request("GET", url, headers=headers)
        return self._client.send(request, stream=True, auth=self._auth if home else None)

    def _is_home(self, url: httpx.URL) -> bool:
        home = self._home
        secured = url.scheme == "https" and url.port is None and home.port is None
        return url.host == home.host and (secured or (url.scheme, url.port) == (home.scheme, home.port))


def _auth_for(refusal: httpx.Response) -> type[AnyDigest | httpx.BasicAuth]:
    """The password is sent only when asked for: a camera that wants a digest never sees it in the clear."""
    offered = of_response(refusal)
    if digests(offered, HTTP_DIGESTS):
        return AnyDigest
    if unknown := digests(offered):
        raise Outage(
            f"the server asks for {unknown[0].name}, which is not supported, so the password was not tried. "
            "Set its digest algorithm to SHA-256 or MD5."
        )
    if unsupported := refused_login(refusal, ("digest", "basic")):
        raise unsupported
    return httpx.BasicAuth


def refused_login(refusal: httpx.Response, known: Collection[str]) -> Outage | None:
    """For a 401 from a server that offers none of the known schemes."""
    offered = of_response(refusal)
    if refusal.status_code != 401 or not offered or any(one.scheme in {*known, "bearer"} for one in offered):
        return None
    return Outage(
        f"the server asks for {offered[0].name} (401), which is not supported here. "
        f"Set it to {' or '.join(known)} authentication."
    )


def read_all(chunks: Iterator[bytes], limit: int) -> bytes:
    content, deadline = bytearray(), run_time() + MAX_DOWNLOAD_SECONDS
    for chunk in chunks:
        content += chunk
        if len(content) > limit:
            raise Outage(f"the server sent a playlist, key or segment of over {limit:,} bytes, which is the most.")
        if run_time() > deadline:
            raise Outage("the stream stalled: the server sends too slowly. Check the network, or set a lower variant.")
    return bytes(content)


def explain(error: Exception) -> str:
    """A library's own text may quote the URL or a header."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "the server's certificate was not accepted. If you trust it, give its authority as ca_file."
        if isinstance(cause, ssl.SSLError) and isinstance(error, httpx.ConnectError):
            return "the server does not speak TLS as expected. Check the port, and the URL's scheme."
        if isinstance(cause, ConnectionRefusedError):
            return "the connection was refused. Check the host and port, and that the source is on."
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx.ReadTimeout):
        return STALLED
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return "the server can't be reached. Check its address and the network."
    if "illegal status line" in str(error):
        return "the server's reply is not HTTP. Check the port. Shoutcast 1 servers are not supported."
    return CLOSED
