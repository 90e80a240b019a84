"""A ctypes binding of the few calls of libsrt that receiving needs. The FFmpeg in PyAV's wheels lacks SRT."""

import ctypes
import ctypes.util
import functools
import socket
import struct
import sys
from enum import IntEnum

from framelore.config.errors import InputError

NAMES = ("srt", "srt-gnutls", "srt-openssl")
MESSAGE_BYTES = 1500
WOULD_BLOCK = (6002, 6003)
"""SRT_EASYNCRCV and SRT_ETIMEOUT."""


class Option(IntEnum):
    """SRT_SOCKOPT in srt.h."""

    RCVSYN = 2
    RCVTIMEO = 14
    LATENCY = 23
    PASSPHRASE = 26
    CONNTIMEO = 36
    STREAMID = 46
    IPV6ONLY = 54


class Rejection(IntEnum):
    """SRT_REJECT_REASON in srt.h."""

    UNKNOWN = 0
    BADSECRET = 10
    UNSECURE = 11
    TIMEOUT = 16


@functools.cache
def library() -> ctypes.CDLL:
    """Raises InputError."""
    if not (path := next(filter(None, map(ctypes.util.find_library, NAMES)), None)):
        raise InputError("SRT needs the library libsrt. Install it: apt install libsrt1.5-gnutls, or brew install srt.")
    srt = ctypes.CDLL(path)
    srt.srt_startup()
    # It would write to stderr, and may quote a stream id.
    srt.srt_setloglevel(0)
    return srt


class SrtSocket:
    def __init__(self, handle: int | None = None) -> None:
        self._srt = library()
        self._handle = self._srt.srt_create_socket() if handle is None else handle
        self._buffer = ctypes.create_string_buffer(MESSAGE_BYTES)

    def close(self) -> None:
        self._srt.srt_close(self._handle)

    def set(self, option: Option, value: int | bytes) -> None:
        raw = value if isinstance(value, bytes) else struct.pack("i", value)
        if self._srt.srt_setsockflag(self._handle, option.value, raw, len(raw)) < 0:
            raise OSError(f"libsrt refused {option.name}")

    def connect(self, family: int, host: str, port: int) -> int | None:
        """The reason, if it failed."""
        address = _sockaddr(family, host, port)
        failed = self._srt.srt_connect(self._handle, address, len(address)) < 0
        return self._srt.srt_getrejectreason(self._handle) if failed else None

    def listen(self, family: int, host: str, port: int) -> bool:
        address = _sockaddr(family, host, port)
        self.set(Option.RCVSYN, 0)
        if family == socket.AF_INET6:
            self.set(Option.IPV6ONLY, 0)
        bound = self._srt.srt_bind(self._handle, address, len(address)) >= 0
        return bound and self._srt.srt_listen(self._handle, 1) >= 0

    def accept(self) -> "SrtSocket | None":
        """It doesn't wait."""
        if (handle := self._srt.srt_accept(self._handle, None, None)) < 0:
            return None
        caller = SrtSocket(handle)
        caller.set(Option.RCVSYN, 1)
        return caller

    def receive(self) -> bytes | None:
        """Empty if nothing came in time. None if the connection is gone."""
        size = self._srt.srt_recvmsg(self._handle, self._buffer, MESSAGE_BYTES)
        if size > 0:
            return self._buffer.raw[:size]
        return b"" if size < 0 and self._srt.srt_getlasterror(None) in WOULD_BLOCK else None


def _sockaddr(family: int, host: str, port: int) -> bytes:
    packed = socket.inet_pton(family, host.partition("%")[0])
    rest = port.to_bytes(2) + (packed + bytes(8) if family == socket.AF_INET else bytes(4) + packed + bytes(4))
    has_length = sys.platform == "darwin" or "bsd" in sys.platform
    return (struct.pack("BB", len(rest) + 2, family) if has_length else struct.pack("H", family)) + rest
