"""WebRTC, for WHIP and WHEP."""

from framelore.config.section import Section


class WebRtcSettings(Section):
    stun: str | None = None
    """Without one, no outside server is asked."""
