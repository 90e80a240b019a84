"""How questions are answered."""

from pydantic import Field

from framelore.config.section import Section


class AnswerSettings(Section):
    deadline_seconds: float = Field(20, gt=0)
    """A live question gives its best answer so far after this long."""
