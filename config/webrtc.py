"""WebRTC, for WHIP and WHEP."""

import re
from typing import Annotated

from pydantic import AfterValidator

from framelore.config.base import Section


def _check_stun(address: str) -> str:
    match = re.fullmatch(r"(?:stun:(?://)?)?(?!stuns?:|turns?:)([A-Za-z0-9._-]+(?::([0-9]{1,5}))?)", address)
    if not match or not 0 < int(match[2] or 1) < 65536:
        raise ValueError("write it as stun:HOST or stun:HOST:PORT")
    return f"stun:{match[1]}"


class WebRtcSettings(Section):
    stun: Annotated[str, AfterValidator(_check_stun)] | None = None
    """Without one, no outside server is asked."""
