"""Which mode held when, and in which modes a watch may fire."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf

from pydantic import BaseModel

from framelore.config.modes import BUILT_IN_MODES, BuiltInMode


class ModeChange(BaseModel, frozen=True):
    time: float
    mode: str | None
    """None where it is not known."""
    like: BuiltInMode | None = None
    """As it was then, so that the past stays the same when a mode is removed."""


class ModeRule(BaseModel, frozen=True):
    names: tuple[str, ...]
    excluded: bool = False
    """It may fire in all but these."""

    def allows(self, change: ModeChange) -> bool:
        """Only a mode that is known keeps a watch quiet."""
        return change.mode is None or (change.mode in self.names or change.like in self.names) != self.excluded


UNSET = ModeChange(time=-inf, mode=None)


@dataclass
class ModeHistory:
    """The daemon keeps it current. Where a rule is None, a watch may always fire."""

    names: Sequence[str] = BUILT_IN_MODES
    changes: Sequence[ModeChange] = field(default_factory=list)
    """By time."""

    @property
    def current(self) -> ModeChange:
        return self.at(inf)

    def at(self, moment: float) -> ModeChange:
        return self.changes[index - 1] if (index := self._after(moment)) else UNSET

    def allows(self, rule: ModeRule | None, moment: float) -> bool:
        return rule is None or rule.allows(self.at(moment))

    def opening(self, rule: ModeRule | None, moment: float) -> float:
        """That moment if the mode allows it, or else when it next did. Infinite if it has not yet."""
        return moment if self.allows(rule, moment) else next(self.turns(rule, moment), inf)

    def closing(self, rule: ModeRule | None, moment: float) -> float:
        return next(self.turns(rule, moment), inf) if self.allows(rule, moment) else moment

    def turns(self, rule: ModeRule | None, since: float, until: float = inf) -> Iterator[float]:
        """The times at which the rule began or ceased to allow firing."""
        if rule is None:
            return
        allowed = self.allows(rule, since)
        for index in range(self._after(since), self._after(until)):
            if rule.allows(self.changes[index]) != allowed:
                allowed = not allowed
                yield self.changes[index].time

    def _after(self, moment: float) -> int:
        return bisect_right(self.changes, moment, key=lambda change: change.time)
