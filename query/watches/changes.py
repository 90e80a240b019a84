"""Watches for a thing that is left or taken."""

from framelore.memory.types.window import Window
from framelore.query.tools.activity import read_untracked
from framelore.query.tools.visits import cite_activity, in_zone, to_visit
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Resources, Scope
from framelore.query.types.sentences import sentence
from framelore.query.watches.intervals import Interval, SignalReport, watched


class Changes:
    each_fires = by_clock = True
    grace = 10.0

    def __init__(self, condition: Condition, resources: Resources) -> None:
        self._condition = condition
        self._resources = resources

    async def scan(self, window: Window) -> SignalReport:
        store, (thing,) = self._resources.store, self._condition.subjects
        visits = [to_visit(one) for one in await read_untracked(store, window)]
        intervals = []
        for visit in in_zone(Scope(self._resources, window, {}), visits, thing.zone) if thing.zone else visits:
            # A parcel and a bag are easily taken for one another, so the name rules out nothing.
            if (change := visit.activity) and change.kind == self._condition.kind:
                citation, text = cite_activity(change, change.start, change.end), sentence(change.text)
                # It is known only at its end.
                intervals.append(Interval(change.end, change.end, text=text, citation=citation, zone=thing.zone))
        return SignalReport(intervals, await watched(store, window, "sight"))

    async def confirm(self, interval: Interval, moment: float) -> bool:
        return True
