"""Where alerts go."""

from pydantic import HttpUrl

from framelore.config.section import Section


class AlertSettings(Section):
    public_url: HttpUrl | None = None
    """What the links in alerts start with."""
