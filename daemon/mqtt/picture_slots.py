"""A picture for each alert. A phone fetches it some time after the notification, when another alert may have come."""

from dataclasses import dataclass
from math import inf

SLOTS = range(1, 21)
"""Each is an entity in Home Assistant. More keeps a picture for longer."""
HOLD_SECONDS = 120.0
"""The least that a picture stays. More suits a slow phone, and leaves more of a flood of alerts without one."""


@dataclass(frozen=True)
class _Use:
    alert: str | None = None
    time: float = -inf


class PictureSlots:
    def __init__(self) -> None:
        self._uses = dict.fromkeys(SLOTS, _Use())

    def take(self, alert: str, now: float) -> int | None:
        """The alert's own, or else the one that was used longest ago. None while each is held for another."""
        slot = min(SLOTS, key=lambda slot: (self._uses[slot].alert != alert, self._uses[slot].time))
        if self._uses[slot].alert != alert and now - self._uses[slot].time < HOLD_SECONDS:
            return None
        self._uses[slot] = _Use(alert, now)
        return slot
