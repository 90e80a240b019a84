"""Watches for a thing that is left or taken."""

from framelore.ingest.types.geometry import zone_stays
from framelore.memory.types.window import Window
from framelore.query.tools.activity import read_untracked
from framelore.query.tools.visits import cite_activity
from framelore.query.types.sentences import sentence
from framelore.query.watches.intervals import Interval, Signal, SignalReport
from framelore.query.watches.messages import tell_place


class Changes(Signal):
    each_fires = by_clock = True

    async def scan(self, window: Window) -> SignalReport:
        (thing,), intervals = self.condition.subjects, []
        kinds = self.condition.kind.split(" or ")
        for one in await read_untracked(self.resources.store, window):
            change = one.activity
            # A parcel and a bag are easily taken for one another, so the name rules out nothing.
            if change.kind in kinds and (not thing.zone or zone_stays(one, self.zones[thing.zone])):
                citation = cite_activity(change, change.start, change.end)
                text = sentence(f"{change.text} {tell_place(thing)}".strip())
                # It is known only at its end.
                moment, zone = change.end, thing.zone
                intervals.append(Interval(moment, moment, text=text, citation=citation, zone=zone, subject=change.id))
        return SignalReport(intervals, await self.watched(window))
