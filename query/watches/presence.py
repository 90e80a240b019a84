"""Watches for things that come, are there, are many, or are not there."""

from dataclasses import replace
from functools import reduce
from math import inf

from framelore.ingest.types.intervals import TimeRange
from framelore.ingest.types.observations import Sighting
from framelore.memory.types.window import Window
from framelore.query.tools.activity import Untracked
from framelore.query.tools.geometry import crowded, subtract, union
from framelore.query.tools.visits import STOOD_SECONDS, stood_at_first
from framelore.query.types.context import Citation
from framelore.query.watches.intervals import Interval, SignalReport, debounced, merge_within
from framelore.query.watches.stays import Stay, common, has_moved, movements
from framelore.query.watches.tracked import SURE_SCORE, Tracked, TrackedWindow

ARRIVAL_SECONDS = 300.0
"""An arrival is over when the object leaves, or after this long: a parked car keeps no alert on."""
SAME_VISIT_SECONDS = 600.0
"""Whoever is in view on both sides of a shorter outage is taken not to have left."""
COUNT_SECONDS = 1.0
"""How long a number must hold. Less takes one figure with two tracks for two."""
COUNTED_SCORE = 0.5
"""A second look counts detections from this score. It is low, since the tracks have vouched for them."""
UNSETTLED_SECONDS = 2.0
"""A newcomer may be in the newest frames and not yet have a sighting."""


class Arrivals(Tracked):
    each_fires = True

    async def scan(self, window: Window) -> SignalReport:
        scene, intervals = await self._scene(window), []
        for stay in scene.stays:
            interval = self._interval(scene, stay, stay.start, min(stay.end, stay.start + ARRIVAL_SECONDS))
            has_come = has_moved(stay.last) or (self.condition.kind == "arrives" and not self._was_there(interval))
            intervals.append(replace(interval, may_fire=has_come and not self._stood_there(stay, interval)))
        return SignalReport(intervals, scene.watched)

    def _stood_there(self, stay: Stay, interval: Interval) -> bool:
        """Scenery does not arrive, even once it drives off."""
        first = stay.first
        if first.label == "person" or isinstance(first, Untracked):
            return False
        # Where no background was kept, only its path tells that it was parked.
        was_parked = interval.resumed and stay.start <= first.start and stood_at_first(first)
        return was_parked or not first.arrives_at(stay.start)

    def _was_there(self, interval: Interval) -> bool:
        """Furniture and parked cars don't arrive when the camera connects."""
        return interval.resumed and bool(interval.sighting and interval.sighting.label != "person")

    async def confirm(self, interval: Interval, moment: float) -> bool:
        if not interval.sighting:
            return False
        if interval.resumed:
            window = Window((self.stream,), interval.start - SAME_VISIT_SECONDS, interval.start)
            before = [one for one in await self.resources.store.read(Sighting, window) if not one.in_doubt]
            if any(one.present and one.end < interval.start and one.label == interval.sighting.label for one in before):
                return False
        return await self._sighting_filter.is_real(interval.sighting)


class Presence(Tracked):
    async def scan(self, window: Window) -> SignalReport:
        scene = await self._scene(window)
        if self.condition.together:
            each = [union((stay.start, _reach(scene, stay)) for stay in own) for own in scene.by_subject]
            intervals = level_intervals(scene, reduce(common, each), self._zone, COUNT_SECONDS)
            return SignalReport([replace(one, subject="") for one in intervals], scene.watched)
        intervals = [self._interval(scene, stay, *part) for stay in scene.stays for part in self._parts(scene, stay)]
        return SignalReport(intervals, scene.watched)

    def _parts(self, scene: TrackedWindow, stay: Stay) -> list[TimeRange]:
        if self.condition.kind == "present":
            return [(stay.start, stay.end)]
        moving = merge_within(movements(stay, scene.everything), STOOD_SECONDS)
        return moving if self.condition.kind == "moves" else subtract([(stay.start, stay.end)], moving)

    async def confirm(self, interval: Interval, moment: float) -> bool:
        if interval.sighting:
            return await self._sighting_filter.is_real(interval.sighting)
        detections = await self._detections(min(moment + COUNT_SECONDS, interval.end), COUNTED_SCORE)
        labels = {find.label for find in detections or ()}
        return detections is None or all(labels.intersection(one.labels) for one in self.condition.subjects)


class Headcount(Tracked):
    _stays: list[TimeRange]
    """Of the last scan."""

    async def scan(self, window: Window) -> SignalReport:
        scene, condition = await self._scene(window), self.condition
        stays = self._stays = [(stay.start, _reach(scene, stay)) for stay in scene.stays]
        ranges = (
            crowded(stays, condition.at_least) if condition.at_least else debounced(scene.watched, condition.seconds)
        )
        if condition.at_most is not None:
            settled = (scene.seen_until - UNSETTLED_SECONDS, inf)
            ranges = subtract(ranges, [*crowded(stays, condition.at_most + 1), settled])
        else:
            # In a crowd, someone is always occluded for a moment.
            ranges = merge_within(ranges, self.grace)
        intervals = level_intervals(scene, ranges, self._zone, COUNT_SECONDS)
        subject = "" if condition.at_least else None
        return SignalReport([replace(one, subject=subject) for one in intervals], _settled(scene))

    async def confirm(self, interval: Interval, moment: float) -> bool:
        condition = self.condition
        if condition.at_most is not None:
            counted = sum(start <= moment <= end for start, end in self._stays)
            if (doubts := await self._doubts_at(moment)) and counted + doubts > condition.at_most:
                return False
        if (detections := await self._detections(min(moment + COUNT_SECONDS, interval.end), COUNTED_SCORE)) is None:
            return True
        sure = sum(find.score >= SURE_SCORE for find in detections) if self._is_plain else 0
        return len(detections) >= (condition.at_least or 0) and (condition.at_most is None or sure <= condition.at_most)


class Vacancy(Tracked):
    """Only time in which the picture was watched counts."""

    grace = 0.5

    async def scan(self, window: Window) -> SignalReport:
        scene, condition = await self._scene(window), self.condition
        match condition.kind:
            case "no arrival":
                new = [stay for stay in scene.stays if stay.first.arrives_at(stay.start)]
                came = [stay.start for stay in new if has_moved(stay.first) or not scene.follows_gap(stay.start)]
                busy = [(start, start + 2 * self.grace) for start in came]
            case "no movement":
                steps = [step for stay in scene.stays for step in movements(stay, scene.everything)]
                busy = [(start, end + 2 * self.grace) for start, end in steps]
            case _:
                busy = [(stay.start, _reach(scene, stay)) for stay in scene.stays]
        return vacancy_report(scene, busy, condition.seconds, self._zone)

    async def confirm(self, interval: Interval, moment: float) -> bool:
        if await self._doubts_at(moment):
            return False
        return self.condition.kind != "absent" or not self._is_plain or not await self._detections(moment, SURE_SCORE)


def vacancy_report(scene: TrackedWindow, busy: list[TimeRange], seconds: float, zone: str | None) -> SignalReport:
    unsettled = (scene.seen_until - UNSETTLED_SECONDS, inf)
    intervals = level_intervals(scene, subtract(debounced(scene.watched, seconds), [*busy, unsettled]), zone)
    return SignalReport(intervals, _settled(scene))


def level_intervals(
    scene: TrackedWindow, ranges: list[TimeRange], zone: str | None, shortest: float = 0
) -> list[Interval]:
    stream, reach = scene.window.streams[0], scene.seen_until - UNSETTLED_SECONDS
    return [
        Interval(
            start,
            end,
            ongoing=end >= reach,
            may_fire=end - start >= shortest,
            resumed=scene.follows_gap(start),
            citation=Citation(stream, start, start, "frame", "the view when it began"),
            zone=zone,
        )
        for start, end in ranges
    ]


def _settled(scene: TrackedWindow) -> list[TimeRange]:
    """The last moments before an outage are no proof either way."""
    return subtract(scene.watched, [(end - UNSETTLED_SECONDS, end) for _, end in scene.watched])


def _reach(scene: TrackedWindow, stay: Stay) -> float:
    """A departure is stored at once, so what is open was there for as far as the picture was watched."""
    return max(stay.end, scene.seen_until) if stay.ongoing else stay.end
