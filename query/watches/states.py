"""Watches for a zone's taught state."""

from dataclasses import replace
from math import inf

from framelore.config.names import name_key
from framelore.memory.states.history import UNKNOWN, ZoneState
from framelore.memory.types.window import Window
from framelore.query.tools.geometry import subtract, union
from framelore.query.types.context import Citation
from framelore.query.watches.intervals import Interval, Signal, SignalReport, follows_gap, merge_within
from framelore.query.watches.messages import tell_start

HOLD_SECONDS = 1.0
"""The second look: a state must still be read this much later."""
UNSEEN_SECONDS = 60.0
"""A state that is the same on both sides of so long a gap, as when someone stands before the zone, went on."""


class States(Signal):
    grace = HOLD_SECONDS

    def __post_init__(self) -> None:
        self.each_fires = self.condition.kind == "change"
        self._earlier: list[ZoneState] = []
        """The last interval before the window, from which a change may be."""

    async def scan(self, window: Window) -> SignalReport:
        condition = self.condition
        # An interval counts from its start, though it was believed only a little later.
        stored = await self.resources.store.read(ZoneState, replace(window, at=inf))
        zone = name_key(condition.zone or "")
        own = [replace(one, end=min(one.end, window.until)) for one in stored if name_key(one.zone) == zone]
        own = [one for one in own if one.state != UNKNOWN]
        own = [one for one in own if one.end - one.start >= HOLD_SECONDS or one is own[-1]]
        records = [one for one in self._earlier if one.end < window.since][-1:] + own
        self._earlier = records
        known = union((one.start, one.end) for one in own)
        intervals = []
        for states in [[state] for state in condition.states] if self.each_fires else [condition.states]:
            held = merge_within([(one.start, one.end) for one in own if one.state in states], UNSEEN_SECONDS)
            for start, end in subtract(held, [(one.start, one.end) for one in own if one.state not in states]):
                before = next((one.state for one in reversed(records) if one.start < start), None)
                first = next(one for one in own if one.state in states and one.end >= start)
                state = first.state
                has_changed = before not in (None, state)
                interval = Interval(
                    start,
                    end,
                    ongoing=end >= known[-1][1],
                    may_fire=end - start >= HOLD_SECONDS and (has_changed or not self.each_fires),
                    resumed=not has_changed and follows_gap(start, known, window),
                    text=tell_start(condition.model_copy(update={"states": [state]})),
                    citation=Citation(self.stream, start, end, "frame", f"{condition.zone} is {state}", first.picture),
                    zone=condition.zone,
                )
                intervals.append(interval)
        return SignalReport(intervals, known)
