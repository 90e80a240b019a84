"""Watches for a thing that is left or taken."""

from framelore.ingest.types.geometry import zone_stays
from framelore.memory.types.window import Window
from framelore.query.tools.activity import read_untracked
from framelore.query.tools.visits import cite_activity
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Resources
from framelore.query.types.sentences import sentence
from framelore.query.watches.intervals import Interval, Signal, SignalReport, watched
from framelore.query.watches.messages import tell_place


class Changes(Signal):
    each_fires = by_clock = True
    grace = 10.0

    def __init__(self, condition: Condition, resources: Resources) -> None:
        self._condition = condition
        self._resources = resources

    async def scan(self, window: Window) -> SignalReport:
        store, (thing,) = self._resources.store, self._condition.subjects
        zones, intervals = self._resources.settings.stream(window.streams[0]).zones, []
        for one in await read_untracked(store, window):
            # A parcel and a bag are easily taken for one another, so the name rules out nothing.
            if (change := one.activity).kind == self._condition.kind and (
                not thing.zone or zone_stays(one, zones[thing.zone])
            ):
                citation, text = (
                    cite_activity(change, change.start, change.end),
                    sentence(f"{change.text} {tell_place(thing)}".strip()),
                )
                # It is known only at its end.
                intervals.append(Interval(change.end, change.end, text=text, citation=citation, zone=thing.zone))
        return SignalReport(intervals, await watched(store, window, "sight"))
