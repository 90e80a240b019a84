"""One zone's intervals as a question sees them: its spells, its changes, and what is not known."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from framelore.memory.states.history import UNKNOWN, ZoneState, current_states
from framelore.memory.states.smoothing import TOUCHING_SECONDS
from framelore.memory.types.window import Window
from framelore.query.types.context import QueryContext

BRIDGED_SECONDS = 120.0
"""A zone that was hidden this briefly, and is the same afterwards, is taken to have stayed so. Longer hides changes."""


@dataclass(frozen=True)
class StateInterval:
    held: ZoneState
    changed: bool
    """The state known before it was another."""
    after: float
    """It began between this time and its start."""

    @property
    def seen_to_begin(self) -> bool:
        return self.changed and self.held.start - self.after <= BRIDGED_SECONDS


@dataclass(frozen=True)
class StateHistory:
    window: Window
    intervals: list[ZoneState]
    """All that were known at the window's `at`. One that still holds reaches that time."""
    weekdays: frozenset[int]
    inquiry: QueryContext

    @classmethod
    async def read(cls, inquiry: QueryContext, stream: str, zone: str) -> Self:
        store, window = inquiry.resources.store, inquiry.window
        intervals = [held for held in await store.read(ZoneState, Window((stream,), at=window.at)) if held.zone == zone]
        if intervals and zone in await current_states(store, stream, window.at):
            intervals[-1] = replace(intervals[-1], end=window.at)
        return cls(window, intervals, frozenset(inquiry.plan.weekdays), inquiry)

    def at(self, time: float) -> ZoneState | None:
        return next((held for held in reversed(self.intervals) if held.start <= time <= held.end), None)

    def spells(self) -> list[StateInterval]:
        """Of known states. A passer-by who hides the zone does not end one."""
        spells: list[StateInterval] = []
        watched_until, unbroken = 0.0, False
        for held in self.intervals:
            unbroken &= held.start - watched_until <= TOUCHING_SECONDS
            watched_until = held.end
            if held.state == UNKNOWN:
                continue
            last = spells[-1].held if spells else None
            if last and last.state == held.state and unbroken and held.start - last.end <= BRIDGED_SECONDS:
                spells[-1] = replace(spells[-1], held=replace(last, end=held.end))
            else:
                spells.append(
                    StateInterval(held, bool(last and last.state != held.state), last.end if last else held.start)
                )
            unbroken = True
        return spells

    def within(self, states: list[str], changes: bool) -> list[StateInterval]:
        """The spells of these states in the window, cut to it. With `changes`, only the changes to them."""
        since, until, zone = self.window.since, self.window.until, self.inquiry.zone
        return [
            StateInterval(
                replace(held, start=max(held.start, since), end=min(held.end, until)),
                spell.changed and held.start >= since,
                spell.after,
            )
            for spell in self.spells()
            if (held := spell.held).state in states
            and held.end > since
            and held.start <= until
            and (not changes or (spell.changed and held.start >= since))
            and (not self.weekdays or datetime.fromtimestamp(held.start, zone).weekday() in self.weekdays)
        ]

    def unknown_seconds(self) -> float:
        since, until = self.window.since, self.window.until
        known = sum(max(0, min(one.held.end, until) - max(one.held.start, since)) for one in self.spells())
        return max(0, until - since - known)
