"""One zone's states as a question sees them: their intervals, their changes, and what is not known."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from framelore.config.names import ByName
from framelore.memory.states.history import UNKNOWN, ZoneState, current_states, taught_states
from framelore.memory.states.smoothing import TOUCHING_SECONDS
from framelore.memory.types.window import Window
from framelore.query.types.context import QueryContext

BRIDGED_SECONDS = 120.0
"""A zone that was occluded this briefly, and is the same afterwards, counts as unchanged. Longer hides changes."""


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
    records: list[ZoneState]
    """All that were known at the window's `at`. One that still holds reaches that time."""
    context: QueryContext

    @classmethod
    async def read(cls, context: QueryContext, stream: str, zone: str) -> Self:
        store, window = context.store, context.window
        zone = ByName(await taught_states(store, stream)).spelt(zone) or zone
        records = [held for held in await store.read(ZoneState, Window((stream,), at=window.at)) if held.zone == zone]
        if records and zone in await current_states(store, stream, window.at):
            records[-1] = replace(records[-1], end=window.at)
        return cls(window, records, context)

    def at(self, time: float) -> ZoneState | None:
        return next((held for held in reversed(self.records) if held.start <= time <= held.end), None)

    def intervals(self) -> list[StateInterval]:
        """Of known states. A passer-by who hides the zone does not end one."""
        intervals: list[StateInterval] = []
        watched_until, unbroken = 0.0, False
        for held in self.records:
            unbroken &= held.start - watched_until <= TOUCHING_SECONDS
            watched_until = held.end
            if held.state == UNKNOWN:
                continue
            last = intervals[-1].held if intervals else None
            if last and last.state == held.state and unbroken and held.start - last.end <= BRIDGED_SECONDS:
                intervals[-1] = replace(intervals[-1], held=replace(last, end=held.end))
            else:
                changed = bool(last and last.state != held.state)
                intervals.append(StateInterval(held, changed, last.end if last else held.start))
            unbroken = True
        return intervals

    def within(self, states: list[str], changes: bool) -> list[StateInterval]:
        """The intervals of these states in the window, cut to it. With `changes`, only the changes to them."""
        since, until, days = self.window.since, self.window.until, self.context.query.weekdays
        found = []
        for interval in self.intervals():
            held, changed = interval.held, interval.changed and interval.held.start >= since
            is_on_day = not days or datetime.fromtimestamp(held.start, self.context.zone).weekday() in days
            if held.state in states and held.end > since and held.start <= until and is_on_day:
                cut = replace(held, start=max(held.start, since), end=min(held.end, until))
                found.append(StateInterval(cut, changed, interval.after))
        return [interval for interval in found if interval.changed or not changes]

    def unknown_seconds(self) -> float:
        since, until = self.window.since, self.window.until
        known = sum(max(0, min(one.held.end, until) - max(one.held.start, since)) for one in self.intervals())
        return max(0, until - since - known)
