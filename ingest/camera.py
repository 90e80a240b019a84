"""A camera on RTSP or RTSPS."""

from framelore.config.streams import StreamSettings
from framelore.ingest.network import Remote


class Camera(Remote):
    def __init__(self, url: str, settings: StreamSettings) -> None:
        super().__init__(url, {"rtsp_transport": settings.transport}, settings)
