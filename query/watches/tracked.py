"""What the watches over sightings share: who was where in a window."""

import asyncio
from dataclasses import dataclass, replace
from math import inf

from framelore.ingest.types.geometry import iou, zone_stays
from framelore.ingest.types.observations import PathPoint, Sighting
from framelore.memory.graph.track_facts import box_at
from framelore.memory.types.window import Window
from framelore.models.skills import Detection
from framelore.query.tools.geometry import TimePair
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Citation, Resources
from framelore.query.watches.confirmation import Confirmer
from framelore.query.watches.intervals import Interval, follows_gap, seconds_within, watched
from framelore.query.watches.messages import tell_start
from framelore.query.watches.sighting_filter import SightingFilter
from framelore.query.watches.stays import REJOIN_SECONDS, Stay, find_stays, rejoin_seconds

SURE_SCORE = 0.9
"""A detection in one frame that is this sure outweighs the lack of a track."""
SAME_OBJECT_IOU = 0.3
"""The IoU from which a detection is taken for a track's object. A stored path is thinned, so it is low."""


@dataclass(frozen=True)
class TrackedWindow:
    window: Window
    everything: list[Sighting]
    by_subject: list[list[Stay]]
    watched: list[TimePair]

    @property
    def stays(self) -> list[Stay]:
        """Once each, though two subjects describe it."""
        found = {(stay.first.id, stay.start): stay for own in reversed(self.by_subject) for stay in own}
        return sorted(found.values(), key=lambda stay: stay.start)

    @property
    def seen_until(self) -> float:
        return self.watched[-1][1] if self.watched else self.window.since

    def follows_gap(self, moment: float) -> bool:
        return follows_gap(moment, self.watched, self.window)


class Tracked:
    each_fires = False
    grace = 3.0
    by_clock = False

    def __init__(self, condition: Condition, stream: str, resources: Resources, look: Confirmer) -> None:
        self._condition = condition
        self._stream = stream
        self._resources = resources
        self._look = look
        self._sighting_filter = SightingFilter(condition.subjects, resources.store, look)
        self._everything: list[Sighting] = []

    async def _scene(self, window: Window) -> TrackedWindow:
        store, zones = self._resources.store, self._resources.settings.stream(self._stream).zones
        # Coverage is read first: all that it vouches for is stored by then.
        ranges = await watched(store, window, "sight")
        everything = self._everything = [one for one in await store.read(Sighting, window) if one.path]
        sifted = await self._sighting_filter.matching(everything, window)
        by_subject = []
        for subject, own in zip(self._condition.subjects, sifted, strict=True):
            polygon = zones[subject.zone] if subject.zone else None
            by_subject.append(await asyncio.to_thread(find_stays, own, subject, polygon, everything, ranges))
        return TrackedWindow(window, everything, by_subject, ranges)

    def _interval(self, scene: TrackedWindow, stay: Stay, start: float, end: float) -> Interval:
        sighting, name = stay.last, self._sighting_filter.name_of(stay.last)
        subject = stay.subject if stay.subject.noun else stay.subject.model_copy(update={"noun": sighting.label})
        subject = subject.model_copy(update={"labels": [sighting.label]})
        # It is not over while its track may yet go on.
        patience = REJOIN_SECONDS["fixture"] if sighting.stationary else rejoin_seconds(stay)
        return Interval(
            start,
            end,
            ongoing=end >= stay.end and (stay.ongoing or seconds_within(scene.watched, end, inf) <= patience),
            resumed=scene.follows_gap(start),
            keys=stay.keys,
            sighting=sighting,
            text=tell_start(self._condition, subject),
            citation=Citation(self._stream, start, end, "sighting", name or sighting.text or sighting.label),
            name=name,
            zone=subject.zone,
        )

    async def _detections(self, moment: float, least_score: float) -> list[Detection] | None:
        """What the detector finds in the frame of that time, of the subjects' kinds and in their zones."""
        subjects, zones = self._condition.subjects, self._resources.settings.stream(self._stream).zones
        if (detections := await self._look.detect(moment, least_score)) is None:
            return None
        tracks = [(one.label, box_at(one, moment)) for one in self._everything if one.start <= moment <= one.end]

        def is_wanted(find: Detection) -> bool:
            path = (PathPoint(0, find.box),)
            glimpse = Sighting(id="", stream="", start=0, end=0, label=find.label, score=find.score, path=path)
            return any(find.label in s.labels and (not s.zone or zone_stays(glimpse, zones[s.zone])) for s in subjects)

        # A track's label has had a second opinion: from above, the detector takes a car for a phone.
        for index, find in enumerate(detections):
            label, box = max(tracks, key=lambda track: iou(track[1], find.box), default=(find.label, find.box))
            if iou(box, find.box) >= SAME_OBJECT_IOU and "person" not in (label, find.label):
                detections[index] = replace(find, label=label)
        return list(filter(is_wanted, detections))

    @property
    def _is_plain(self) -> bool:
        """The detector alone can tell the subjects."""
        return not any(
            one.attributes or one.narrower or one.traits or one.name or one.place_labels or one.came_from or one.went_to
            for one in self._condition.subjects
        )

    @property
    def _zone(self) -> str | None:
        return self._condition.subjects[0].zone
