"""Detects DRM by the system that a broadcast names. AES-128 with a key that anyone may fetch is not DRM."""

import re
from uuid import UUID

from framelore.ingest.sources.base import Outage

SYSTEMS = {
    "Widevine": (UUID("edef8ba9-79d6-4ace-a3c8-27dcd51d21ed"), "com.widevine"),
    "FairPlay": (UUID("94ce86fb-07ff-4f43-adb8-93d2fa968ca2"), "com.apple.streamingkeydelivery", "skd://"),
    "PlayReady": (UUID("9a04f079-9840-4286-ab92-e65be0885f95"), "com.microsoft.playready"),
}
KEY_TAG = re.compile(r"^#EXT-X-(?:SESSION-)?KEY:.*", re.MULTILINE)
OPEN_METHOD = re.compile(r"METHOD=(NONE|AES-128)\s*(,|$)")
OTHER_KEY_FORMAT = re.compile(r'KEYFORMAT="(?!identity")')
ENCRYPTED_TRACK = re.compile(rb"\x00\x00\x00.schm\x00{4}(cenc|cens|cbc1|cbcs)", re.DOTALL)


def protected(*systems: str) -> Outage:
    named = f" ({', '.join(systems)})" if systems else ""
    return Outage(f"the broadcast is protected by DRM{named}, which framelore does not read. Use an open source of it.")


def systems_in(text: str) -> list[str]:
    return [name for name, marks in SYSTEMS.items() if any(str(mark) in text.lower() for mark in marks)]


def check_playlist(text: str) -> None:
    keys = [key for key in KEY_TAG.findall(text) if "METHOD=NONE" not in key]
    if systems := systems_in(" ".join(keys)):
        raise protected(*systems)
    if any("METHOD=SAMPLE-AES" in key for key in keys):
        raise protected("SAMPLE-AES")
    if any(not OPEN_METHOD.search(key) or OTHER_KEY_FORMAT.search(key) for key in keys):
        raise protected()


def check_header(header: bytes) -> None:
    """Of an MP4, whose playlist need not say that it is encrypted."""
    if ENCRYPTED_TRACK.search(header):
        systems = [name for name, (uuid, *_) in SYSTEMS.items() if UUID(str(uuid)).bytes in header]
        raise protected(*systems or ["Common Encryption"])
