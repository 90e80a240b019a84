"""Model servers."""

from typing import Literal

from framelore.config.section import Section

Role = Literal["caption", "memory", "plan", "answer"]


class ServedSettings(Section):
    url: str | None = None
