"""Checks what a request would make of a stream."""

from typing import Any

from framelore.config.errors import Conflict, InputError
from framelore.config.names import name_key
from framelore.config.streams import StreamSettings, has_area
from framelore.daemon.core.stream_names import host_of
from framelore.ingest.sources.registry import NETWORK_SCHEMES

ADDRESSES = ("url", "record_url")
LOCAL_FILES = ("subtitles", "ca_file")

Fields = dict[str, Any]


def check_remote(fields: Fields) -> None:
    """A request must not lead to this machine's files."""
    for key in ADDRESSES:
        scheme, mark, _ = fields.get(key, "").partition("://")
        if key in fields and not (mark and scheme.lower() in NETWORK_SCHEMES):
            raise InputError(
                f"{key}: give a network address, such as rtsp://camera.local/stream. "
                "A file can be uploaded. `framelore replay` reads it in place."
            )
    if local := fields.keys() & set(LOCAL_FILES):
        raise InputError(f"{min(local)}: it names a local file, so only the settings can give it.")


def check_unchanged(now: StreamSettings, before: Fields) -> None:
    """A list is replaced whole, so one that was read before another's change would undo that change."""
    held = now.model_dump(mode="json", include=set(before))
    if stale := [key for key, value in before.items() if held.get(key) != value]:
        raise Conflict(f"Its {stale[0]} have just been changed elsewhere. Look at them, and try again.")


def check_shapes(wanted: StreamSettings, now: StreamSettings) -> None:
    """Only what is new, so that a fault that was stored long ago stands in no other change's way."""
    if any(not has_area(corners) for name, corners in wanted.zones.items() if now.zones.get(name) != corners):
        raise InputError("zones: a zone needs an area, and these corners lie on one line. Move one of them out.")
    if any(not has_area(corners) for corners in wanted.masks if corners not in now.masks):
        raise InputError("masks: a mask needs an area, and these corners lie on one line. Move one of them out.")
    for key, kind, names, known in (
        ("zones", "zone", wanted.zones, now.zones),
        ("lines", "line", wanted.lines, now.lines),
    ):
        for name in names.keys() - known.keys():
            if twin := next((one for one in names if one != name and name_key(one) == name_key(name)), None):
                raise Conflict(f"{key}: there is already a {kind} named {twin}.")


def of_old_address(earlier: Fields, url: object) -> Fields:
    """What a new `url` on another host takes away: that host's secrets, and its video under the new one's name."""
    old = host_of(earlier.get("url", ""))
    if not isinstance(url, str) or not old or host_of(url) == old:
        return {}
    own = ["headers", *["record_url"] * (host_of(earlier.get("record_url", "")) == old)]
    return {key: None for key in own if key in earlier}
