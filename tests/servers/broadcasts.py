"""A web server on loopback, and what it can broadcast: live HLS, a radio station, an MJPEG camera."""

import base64
import hashlib
import itertools
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

import av
import m3u8

from tests.ingest.films import ffmpeg
from tests.needs import free_port


class Site:
    """A route is a body, or a function from the request to (status, headers, body or chunks). Else `folder` serves."""

    def __init__(self, folder, crt=None):
        self.folder, self.routes, self.requests = folder, {}, []
        self._scheme = "https" if crt else "http"
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.site, self._server.request_queue_size = self, 64
        self._server.server_bind()
        self._server.server_activate()
        if crt:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(crt, crt.with_suffix(".key"))
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def url(self, path, route=None, login=""):
        if route is not None:
            self.routes[path.partition("?")[0]] = route
        return f"{self._scheme}://{login}127.0.0.1:{self._server.server_port}/{path}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server.site, self.path[1:].partition("?")[0]
        site.requests.append((path, self.headers))
        route = site.routes.get(path, self._file)
        status, headers, body = route(self) if callable(route) else (200, {}, route)
        body = body.encode() if isinstance(body, str) else body
        with suppress(OSError):
            self.send_response(status)
            for name, value in (headers | ({"Content-Length": len(body)} if isinstance(body, bytes) else {})).items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def _file(self, _):
        file = self.server.site.folder / self.path[1:].partition("?")[0]
        if not file.is_file():
            return 404, {}, b""
        headers = {"Accept-Ranges": "bytes", "Last-Modified": self.date_time_string(file.stat().st_mtime)}
        if span := self.headers["Range"]:
            first, last = span.removeprefix("bytes=").split("-")
            return 206, headers, file.read_bytes()[int(first) : int(last) + 1 if last else None]
        return 200, headers, file.read_bytes()

    def log_message(self, *_):
        pass


def redirect(url):
    return lambda _: (302, {"Location": url}, b"")


def page(stream):
    html = f'<!doctype html><html><title>Live</title><video><source src="{stream}"></video></html>'
    return lambda _: (200, {"Content-Type": "text/html"}, html)


def cut(source, folder, *options, seconds=1):
    """An HLS recording, whose playlist is FOLDER/all.m3u8."""
    folder.mkdir()
    hls = ("-f", "hls", "-hls_time", seconds, "-hls_playlist_type", "vod")
    ffmpeg("-i", source, "-c", "copy", *hls, *options, folder / "all.m3u8")
    return m3u8.loads((folder / "all.m3u8").read_text()).segments


class LivePlaylist:
    """Lists each segment once its time has passed, counted from the first request."""

    def __init__(self, segments, dated=True, delay=0, window=30):
        self.segments, self.dated, self.delay, self.window = list(segments), dated, delay, window
        self.began = self.frozen_at = None
        self.status = 200

    def __call__(self, _):
        self.began = self.began or time.time() - self.segments[0].duration
        ends = list(itertools.accumulate((one.duration for one in self.segments), initial=self.began))
        count = max(1, sum(end <= (self.frozen_at or time.time()) for end in ends[1:]))
        first = max(0, count - self.window)
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", f"#EXT-X-MEDIA-SEQUENCE:{first}"]
        for segment, start in zip(self.segments[first:count], ends[first:], strict=False):
            if self.dated:
                lines.append(f"#EXT-X-PROGRAM-DATE-TIME:{datetime.fromtimestamp(start - self.delay, UTC).isoformat()}")
            lines.append(segment.dumps(None))
        return self.status, {}, "\n".join(lines + ["#EXT-X-ENDLIST"] * (count == len(self.segments)))


class Station:
    """A file on the air, as Icecast sends it: the last `burst` seconds at once, and then in real time."""

    def __init__(self, file, burst=4):
        content = file.read_bytes()
        with av.open(file) as container:
            starts = {one.pos: float(one.pts * one.time_base) for one in container.demux() if one.pos is not None}
        offsets = sorted(starts)
        self._head = content[: offsets[0]] if file.suffix == ".ogg" else b""
        self._pieces = [(starts[a], content[a:b]) for a, b in itertools.pairwise(offsets)]
        self._burst, self.began, self.line = burst, None, 0

    def __call__(self, _):
        self.began = self.began or time.time() - self._burst
        return 200, {"icy-name": "Test"}, self._send(self.line, time.time() - self.began - self._burst)

    def hang_up(self):
        self.line += 1

    def _send(self, line, start):
        yield self._head
        for position, piece in self._pieces:
            if position >= start:
                time.sleep(max(0, self.began + position - time.time()))
                if line != self.line:
                    return
                yield piece


class MjpegCamera:
    """Sends no time stamps. While `awake` is clear, it sends nothing and keeps the connection open."""

    def __init__(self, file, fps=5, login=None, digest=False):
        joined = ffmpeg("-i", file, "-an", "-r", fps, "-q:v", 5, "-f", "mjpeg", "-")
        self.jpegs = [b"\xff\xd8" + one for one in joined.split(b"\xff\xd8")[1:]]
        self._fps, self._login, self._digest = fps, login, digest
        self.awake = threading.Event()
        self.awake.set()

    def __call__(self, request):
        if self._login and not self._admits(request.headers["Authorization"] or ""):
            challenge = 'Digest realm="cam", nonce="n1", qop="auth"' if self._digest else 'Basic realm="cam"'
            return 401, {"WWW-Authenticate": challenge}, b""
        return 200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"}, self._send()

    def _admits(self, authorization):
        scheme, _, rest = authorization.partition(" ")
        if scheme != ("Digest" if self._digest else "Basic"):
            return False
        if not self._digest:
            return base64.b64decode(rest).decode() == ":".join(self._login)

        def md5(*parts):
            return hashlib.md5(":".join(parts).encode()).hexdigest()

        given, (user, password) = parse_keqv_list(parse_http_list(rest)), self._login
        known = md5(user, "cam", password), "n1", given["nc"], given["cnonce"], "auth", md5("GET", given["uri"])
        return given["response"] == md5(*known)

    def _send(self):
        for jpeg in itertools.cycle(self.jpegs):
            if not self.awake.wait(60):
                return
            yield b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
            time.sleep(1 / self._fps)


def broadcasting(crt, variant="lowLatency"):
    """Settings that make MediaMtx speak HLS, RTMP, RTMPS and SRT."""
    addresses = {f"{name}Address": f"127.0.0.1:{free_port()}" for name in ("hls", "rtmp", "rtmps", "srt")}
    tls = {"rtmpEncryption": "optional", "rtmpServerCert": str(crt), "rtmpServerKey": str(crt.with_suffix(".key"))}
    return {"hls": True, "hlsVariant": variant, "hlsAlwaysRemux": True, "rtmp": True, "srt": True, **tls, **addresses}
