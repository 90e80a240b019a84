"""A broadcast that is pulled from an RTMP or RTMPS server."""

import ssl
from collections.abc import Iterator

import av
import certifi
from av.container import InputContainer

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.container import Tracks
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.ffmpeg import BrokenAtOnce, FFmpegSource
from framelore.ingest.sources.http_client import trust

OPTIONS = {"protocol_whitelist": "rtmp,rtmps,tcp,tls", "format_whitelist": "flv,live_flv"}
REFUSED = "the server gave no stream. Check the port, the path and the key in the URL, and that it is published."
UNTRUSTED = " If they are right, the server's certificate was not accepted: give its authority as ca_file."


class RtmpSource(FFmpegSource):
    def __init__(self, url: str, settings: StreamSettings) -> None:
        """Raises InputError."""
        trust(settings.ca_file)
        self._secure = url.startswith("rtmps://")
        authorities = settings.ca_file or ssl.get_default_verify_paths().cafile or certifi.where()
        tls = {"tls_verify": "1", "ca_file": str(authorities)} if self._secure else {}
        super().__init__(url, OPTIONS | tls, settings)

    def _open(self) -> InputContainer:
        try:
            return super()._open()
        except BrokenAtOnce:
            # An RTMP server that has no such stream just hangs up, which FFmpeg can't tell from a failed handshake.
            raise Outage(REFUSED + UNTRUSTED * self._secure) from None
        except Outage as outage:
            raise _of_server(outage) from None

    def _read(self, container: InputContainer, tracks: Tracks) -> Iterator[av.Packet]:
        try:
            yield from super()._read(container, tracks)
        except Outage as outage:
            raise _of_server(outage) from None


def _of_server(outage: Outage) -> Outage:
    return type(outage)(str(outage).replace("camera", "server").replace("RTSP", "RTMP"))
