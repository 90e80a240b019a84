"""What the watches over sightings share: who was where in a window."""

import asyncio
from dataclasses import dataclass, replace
from math import inf

from framelore.ingest.types.geometry import iou, zone_stays
from framelore.ingest.types.intervals import TimeRange
from framelore.ingest.types.observations import PathPoint, Sighting
from framelore.memory.graph.track_facts import box_at
from framelore.memory.incidents.incidents import incident_of
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import light_appearances
from framelore.models.skills import Detection
from framelore.query.tools.activity import Untracked, could_be, is_subject, read_untracked
from framelore.query.tools.geometry import goes_so
from framelore.query.tools.visits import cite_activity
from framelore.query.types.conditions import ACTIVITY_KINDS
from framelore.query.types.context import Citation
from framelore.query.types.kinds import MOVING
from framelore.query.types.query import Subject
from framelore.query.types.sentences import sentence, with_article
from framelore.query.watches.intervals import Interval, Signal, follows_gap, seconds_within
from framelore.query.watches.messages import tell_place, tell_start
from framelore.query.watches.sighting_filter import SightingFilter
from framelore.query.watches.stays import (
    REJOIN_SECONDS,
    SAME_PLACE_IOU,
    STALE_SECONDS,
    Stay,
    find_stays,
    rejoin_seconds,
)

MOTIONS = ("arrives", "passes", "leaves", "moves", "stops")
SURE_SCORE = 0.9
"""A detection in one frame that is this sure outweighs the lack of a track."""
SAME_OBJECT_IOU = 0.3
"""The IoU from which a detection is taken for a track's object. A stored path is thinned, so it is low."""


@dataclass(frozen=True)
class TrackedWindow:
    window: Window
    everything: list[Sighting]
    by_subject: list[list[Stay]]
    watched: list[TimeRange]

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


class Tracked(Signal):
    grace = 3.0

    def __post_init__(self) -> None:
        self._sighting_filter = SightingFilter(self.condition.subjects, self.resources.store, self.look)
        self._everything: list[Sighting] = []
        self._window = Window()
        self._doubts: tuple[float, list[TimeRange]] = (inf, [])
        """From when they have been read since the last scan, and their times."""

    async def _scene(self, window: Window) -> TrackedWindow:
        store, zones = self.resources.store, self.zones
        # Coverage is read first: all that it vouches for is stored by then.
        ranges = await self.watched(window)
        everything = self._everything = [one for one in await store.read(Sighting, window) if one.path]
        self._window, self._doubts = window, (inf, [])
        sifted = await self._sighting_filter.matching([one for one in everything if not one.in_doubt], window)
        moved = await read_untracked(store, window) if self.condition.kind in ACTIVITY_KINDS else []
        left = [one for one in moved if one.path and one.activity.kind == "left" and self.condition.kind == "arrives"]
        everything = [*everything, *(moved := [one for one in moved if one.path and one.activity.kind == "moved"])]
        by_subject = []
        for subject, own in zip(self.condition.subjects, sifted, strict=True):
            polygon = zones[subject.zone] if subject.zone else None
            own = [*own, *(one for one in moved if is_subject(one.activity, subject) and goes_so(one, subject))]
            own += [one for one in left if one.activity.name == subject.noun and self._is_plain]
            stays = await asyncio.to_thread(find_stays, own, subject, polygon, everything, ranges)
            by_subject.append([part for stay in stays if (part := _since_stirring(stay))])
        return TrackedWindow(window, everything, by_subject, ranges)

    async def _doubts_at(self, moment: float) -> int:
        """How many things that could be a subject were there in the wait before this moment.

        They keep a watch on an absence from firing, and end no occurrence of it.
        """
        since = moment - self.condition.seconds
        if since < self._doubts[0]:
            self._doubts = since, await self._read_doubts(replace(self._window, since=since - STALE_SECONDS))
        return sum(start <= moment and end >= since for start, end in self._doubts[1])

    async def _read_doubts(self, window: Window) -> list[TimeRange]:
        store, condition, zones = self.resources.store, self.condition, self.zones
        moved = [one for one in await read_untracked(store, window) if one.activity.kind == "moved"]
        labels = {label for subject in condition.subjects for label in subject.labels}
        seen = [one.sighting for one in await light_appearances(store, window, labels, paths=True)]
        seen += [_before_stirring(one) for one in seen if one.stirred_at is not None]
        # A figure that has never moved neither came nor moved.
        is_about_presence = condition.kind not in ("no arrival", "no movement")
        seen = [one for one in seen if not one.on_screen and (is_about_presence or not one.scenery)]
        doubts: dict[tuple[str, float], TimeRange] = {}
        for subject in condition.subjects:
            own: list[Sighting] = [one for one in moved if could_be(one.activity, subject.labels)]
            alike = (one for one in seen if one.label in subject.labels)
            own += [one for one in alike if one.in_doubt or (one.monochrome and subject.attributes)]
            for one in own:
                for start, end in zone_stays(one, zones[subject.zone]) if subject.zone else [(one.start, one.end)]:
                    # The stored end of what is still there trails.
                    doubts[one.id, start] = start, end + STALE_SECONDS * (one.present and end >= one.end)
        return list(doubts.values())

    def _interval(self, scene: TrackedWindow, stay: Stay, start: float, end: float) -> Interval:
        sighting, name = stay.last, self._sighting_filter.name_of(stay.last)
        subject = stay.subject if stay.subject.narrower else stay.subject.model_copy(update={"noun": sighting.label})
        # It is not over while its track may yet go on.
        patience = REJOIN_SECONDS["fixture"] if sighting.stationary else rejoin_seconds(stay)
        text = tell_start(self.condition, subject)
        citation = Citation(self.stream, start, end, "sighting", name or sighting.text or sighting.label)
        if isinstance(sighting, Untracked):
            citation = cite_activity(sighting.activity, start, end)
            if not sighting.activity.name or sighting.activity.kind == "left":
                text = sentence(f"{sighting.text} {tell_place(subject)}".strip())
        return Interval(
            start,
            end,
            ongoing=end >= stay.end and (stay.ongoing or seconds_within(scene.watched, end, inf) <= patience),
            resumed=scene.follows_gap(start),
            keys=stay.keys,
            sighting=sighting,
            text=text,
            citation=citation,
            name=name,
            zone=subject.zone,
            subject=sighting.id,
        )

    async def told(self, interval: Interval) -> Interval:
        """What is carried does not come or go by itself."""
        thing = interval.sighting
        if not thing or thing.label in MOVING or isinstance(thing, Untracked) or self.condition.kind not in MOTIONS:
            return interval
        visit = await incident_of(self.resources.store, self.stream, thing.end, record=thing.id)
        if not visit or "person" not in visit.kinds:
            return interval
        carrier = Subject(noun="person", traits=[f"with {with_article(thing.label)}"], zone=interval.zone)
        return replace(interval, text=tell_start(self.condition, carrier))

    async def _detections(self, moment: float, least_score: float) -> list[Detection] | None:
        """What the detector finds in the frame of that time, of the subjects' kinds and in their zones."""
        subjects, zones = self.condition.subjects, self.zones
        if (detections := await self.look.detect(moment, least_score)) is None:
            return None
        there = [one for one in self._everything if one.start <= moment <= one.end]
        tracks = [(one.label, box_at(one, moment)) for one in there]
        lookalikes = [box_at(one, moment) for one in there if (one.as_of(moment) or one).in_doubt]
        detections = [find for find in detections if all(iou(box, find.box) < SAME_PLACE_IOU for box in lookalikes)]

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
            for one in self.condition.subjects
        )

    @property
    def _zone(self) -> str | None:
        return self.condition.subjects[0].zone


def _since_stirring(stay: Stay) -> Stay | None:
    """A still figure is a person from when it stirs."""
    start = max(stay.start, stay.first.onset) if stay.first.label == "person" else stay.start
    return replace(stay, start=start) if start <= stay.end else None


def _before_stirring(sighting: Sighting) -> Sighting:
    return replace(sighting.as_of(sighting.onset) or sighting, scenery=True, stirred_at=None, present=False)
