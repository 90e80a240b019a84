"""RTSP digest authentication: why a camera answered 401. FFmpeg reports an unknown algorithm as a wrong password."""

import re
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import ExitStack

import av
import httpx

from framelore.ingest.sources.auth_challenges import Challenge, challenges, digests

MD5 = ("MD5", "MD5-sess")
SHA = ("SHA-256", "SHA-256-sess", "SHA-512-256", "SHA-512-256-sess")
KNOWS_SHA = av.library_versions["libavformat"] >= (63, 16)
"""FFmpeg 9.1, which is in PyAV 19.1, is the first."""
ASK_SECONDS = 3.0
MAX_REPLY_BYTES = 16_384
CHALLENGE = re.compile(r"^WWW-Authenticate:(.*)", re.IGNORECASE | re.MULTILINE)
ONLY_MD5 = "set the camera's RTSP digest algorithm to MD5 alone"


def ask_challenges(url: str, tls: ssl.SSLContext | None, name: str | None) -> list[Challenge]:
    """What the camera asks of a viewer who gives no password, which counts as no failed login. Nothing on a failure."""
    reply, deadline = b"", time.monotonic() + ASK_SECONDS
    try:
        address = httpx.URL(url).copy_with(userinfo=b"")
        with ExitStack() as stack:
            place = address.host, address.port or (322 if tls else 554)
            camera = stack.enter_context(socket.create_connection(place, ASK_SECONDS))
            if tls:
                camera = stack.enter_context(tls.wrap_socket(camera, server_hostname=name or address.host))
            camera.sendall(f"DESCRIBE {address} RTSP/1.0\r\nCSeq: 1\r\nAccept: application/sdp\r\n\r\n".encode())
            while b"\r\n\r\n" not in reply and len(reply) < MAX_REPLY_BYTES and (more := camera.recv(MAX_REPLY_BYTES)):
                reply += more
                if time.monotonic() > deadline:
                    break
    except (OSError, ValueError, httpx.InvalidURL):
        return []
    return challenges(CHALLENGE.findall(reply.decode(errors="replace")))


def unanswerable(offered: Sequence[Challenge]) -> str | None:
    """The cause and its cure, unless the password was really tried."""
    # FFmpeg takes any digest before basic, and of several digests the last.
    taken = next(reversed(digests(offered)), None)
    if taken is None:
        if not offered or any(one.scheme == "basic" for one in offered):
            return None
        return f"the camera asks for {offered[0].name}, which is not supported. Set its RTSP authentication to digest."
    if taken.algorithm in MD5 or (taken.algorithm in SHA and KNOWS_SHA):
        return None
    cause = f"the camera asks for {taken.name}, which this FFmpeg can't compute, so the password was not tried."
    if taken.algorithm in SHA:
        return f"{cause} Install PyAV 19.1 or later, on Python 3.12 or later, or {ONLY_MD5}."
    return f"{cause} To go on, {ONLY_MD5}."
