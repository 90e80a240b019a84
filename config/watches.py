"""What a watch waits for, or what is asked on a schedule."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from framelore.config.base import Section
from framelore.config.modes import ModeName
from framelore.config.names import NameOrTitle, Title

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class WatchSettings(Section):
    title: Title | None = None
    """The name that the page shows, in any script."""
    when: Words | None = None
    """In plain words: "a person appears"."""
    exact: Words | None = None
    """An exact search, over what is said and the text on screen."""
    ask: Words | None = None
    """A question, which is answered at the times of `schedule`."""
    schedule: Words | None = None
    streams: tuple[NameOrTitle, ...] = Field((), max_length=1000)
    """Empty is every live stream."""
    cooldown_seconds: float = Field(0, ge=0, le=366 * 86400)
    """After it fires on a stream, it does not fire there again for this long."""
    hours: Words | None = None
    """When it may fire, in the daemon's time zone, such as "22:00-06:00" or "mon-fri 9am-5pm"."""
    modes: tuple[ModeName, ...] = Field((), max_length=50)
    """In which it may fire. Empty is all."""
    updates: bool = False
    """Also send each alert's later descriptions, with the phase `update`."""
    enabled: bool = True

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if [self.when, self.exact, self.ask].count(None) != 2:
            raise ValueError("give one of when, exact and ask")
        if (self.ask is None) != (self.schedule is None):
            raise ValueError("ask and schedule go together")
        if self.ask and self.updates:
            raise ValueError("a scheduled question has no updates")
        return self
