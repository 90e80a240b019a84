"""Watches for things that leave or are gone. What is behind something else has done neither."""

from dataclasses import replace
from math import inf

from framelore.ingest.types.geometry import iou
from framelore.ingest.types.images import crop
from framelore.memory.types.window import Window
from framelore.query.watches.intervals import Interval, SignalReport, seconds_within
from framelore.query.watches.presence import vacancy_report
from framelore.query.watches.stays import SAME_PLACE_IOU, STALE_SECONDS, Stay, has_moved, occluded_until, rejoin_seconds
from framelore.query.watches.tracked import SURE_SCORE, Tracked, TrackedWindow

FREE_SECONDS = 3.0
"""How long a place must be in plain view for it to be seen empty."""
DEPARTURE_SECONDS = 10.0
"""How long a departure's occurrence lasts once it is sure."""
DOUBTED_SCORE = 0.5
"""A detection this weak, of any label, in the very place of the object, shows that it is still there."""
UNCHANGED_COSINE = 0.85
"""A place that looks this much as it did with the object in it still holds it. Lower overlooks more removals."""
LAST_LOOK_SECONDS = 2.0
"""How long before its end an object is taken to have been in plain view."""
OUTAGE_SECONDS = 7 * 86400.0
"""The longest outage across which a restart recalls what was in view. Longer reads more coverage."""


class _Leaving(Tracked):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._hidden: dict[str, tuple[Stay, float]] = {}
        """Stays that ended behind something, and until when, for as long as that reaches into the window."""

    def _ended(self, scene: TrackedWindow) -> list[tuple[Stay, float]]:
        """Each stay that is over, and when its place was free to be seen."""
        stays = scene.stays
        keys = {key for stay in stays for key in stay.keys}
        earlier = [pair for key, pair in self._hidden.items() if key not in keys and pair[1] >= scene.window.since]
        ended = []
        for stay, since in [*earlier, *((stay, stay.end) for stay in stays if not stay.ongoing)]:
            others = [] if stay.walked_out else [one for one in scene.everything if one.id not in stay.keys]
            free = occluded_until(stay.box, since, FREE_SECONDS, others)
            ended.append((stay, free))
        self._hidden = {stay.last.id: (stay, free) for stay, free in ended if free > stay.end}
        return ended

    async def _is_empty(self, stay: Stay, moment: float) -> bool:
        """Neither the detector nor the look of the place says that an object which stood there still does."""
        if has_moved(stay.last):
            return True
        detections = await self.look.detect(moment, DOUBTED_SCORE)
        if any(iou(find.box, stay.box) >= SAME_PLACE_IOU for find in detections or ()):
            return False
        times = (max(stay.last.start, stay.end - LAST_LOOK_SECONDS), moment)
        places = [crop(image, stay.box) for time in times if (image := await self.look.frame(time)) is not None]
        if len(places) < 2:
            return True
        then, now = await self.look.models.embed_appearance(places)
        return float(then @ now) < UNCHANGED_COSINE


class Departures(_Leaving):
    each_fires = by_clock = True
    grace = 0.0
    _sure: dict[frozenset[str], tuple[Stay, float]]
    """Of each interval of the last scan: its stay, and when it was sure that that was over."""

    async def scan(self, window: Window) -> SignalReport:
        scene = await self._scene(window)
        self._sure = {}
        intervals, stays = [], scene.stays
        for stay, free in self._ended(scene):
            wait = rejoin_seconds(stay)
            is_back = free > stay.end and any(
                stay.end < later.start <= free + wait and iou(later.first.path[0].box, stay.box) >= SAME_PLACE_IOU
                for later in stays
            )
            if not is_back and not stay.was_cut and seconds_within(scene.watched, free, inf) > wait:
                self._sure[stay.keys] = stay, free + wait
                interval = self._interval(scene, stay, free, free + wait + DEPARTURE_SECONDS)
                last = max(stay.start, stay.end - 1)
                cited = interval.citation and replace(interval.citation, start=last, end=stay.end)
                intervals.append(replace(interval, ongoing=False, citation=cited))
        return SignalReport(intervals, scene.watched)

    async def confirm(self, interval: Interval, moment: float) -> bool:
        stay, sure = self._sure[interval.keys]
        is_real = moment == interval.start and await self._sighting_filter.is_real(stay.last)
        return is_real and await self._is_empty(stay, sure)


class Disappearance(_Leaving):
    """None is in view, after one was."""

    grace = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._stays: list[Stay] = []
        """Those of the window, and the last before it."""
        self._is_warm = False

    async def scan(self, window: Window) -> SignalReport:
        if not self._is_warm:
            self._stays, self._is_warm = await self._before_outage(window), True
        scene = await self._scene(window)
        before = [stay for stay in self._stays if stay.end < window.since]
        self._stays = sorted([*before[-1:], *scene.stays], key=lambda stay: stay.end)
        busy = [(stay.start, inf if stay.ongoing else stay.end) for stay in scene.stays]
        busy += [(stay.end, free) for stay, free in self._ended(scene)]
        report = vacancy_report(scene, busy, self.condition.seconds, self._zone)
        intervals = []
        for interval in report.intervals:
            if last := self._last_before(interval):
                told = self._interval(scene, last, max(last.start, last.end - LAST_LOOK_SECONDS), last.end)
                interval = replace(interval, sighting=last.last, name=told.name, citation=told.citation)
            intervals.append(replace(interval, may_fire=bool(last and last.end >= self.since)))
        return SignalReport(intervals, report.watched)

    async def confirm(self, interval: Interval, moment: float) -> bool:
        last = self._last_before(interval)
        if not last or await self._doubts_at(moment) or not await self._sighting_filter.is_real(last.last):
            return False
        if self._is_plain and await self._detections(moment, SURE_SCORE):
            return False
        return await self._is_empty(last, moment)

    async def _before_outage(self, window: Window) -> list[Stay]:
        """What was in view when the picture was lost, where the window begins after that."""
        since = max(self.since, window.since - OUTAGE_SECONDS)
        if since >= window.since:
            return []
        earlier = await self.watched(replace(window, since=since, until=window.since))
        if not earlier or (lost := earlier[-1][1]) >= window.since:
            return []
        scene = await self._scene(replace(window, since=lost - STALE_SECONDS, until=lost))
        return [stay for stay in scene.stays if stay.last.present]

    def _last_before(self, interval: Interval) -> Stay | None:
        return next((stay for stay in reversed(self._stays) if stay.end <= interval.start), None)
