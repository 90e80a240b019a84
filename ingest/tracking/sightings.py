"""Schedules the object detector on a stream's frames, and turns tracks into sightings."""

import asyncio
from dataclasses import dataclass, field, replace
from math import hypot, inf

import structlog

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.codec.motion import MIN_CELLS, Cells, ChangeGate, Thumbnail, covered
from framelore.ingest.tracking.crops import BestCrops, take_crops
from framelore.ingest.tracking.detections import to_candidates
from framelore.ingest.tracking.labels import LabelChecker, LabelVerdict
from framelore.ingest.tracking.regions import region_to_follow
from framelore.ingest.tracking.track import Track
from framelore.ingest.tracking.tracker import MAX_TRACKS, Tracker
from framelore.ingest.types.budget import CallBudget
from framelore.ingest.types.geometry import side
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Record, Retraction, Sighting, record_id
from framelore.models.client import ModelError, Models
from framelore.models.skills import Detection

log = structlog.get_logger()

LOOKS_PER_SECOND, LOOKS_BURST = 2.5, 8
"""The most that the detector runs, however much happens."""
PACE = {"urgent": 0.15, "moving": 0.35, "calm": 0.95, "settled": 1.95, "still": 60.0}
"""Seconds between looks: at something new or fast; at movement; at things that move in place, while one is in
doubt and once none is; at a still scene."""
WHOLE_SECONDS = 5.0
"""How long looks may only follow. Longer saves work, and is slower to find a thing that someone holds."""
FAST, WALKING = 2.0, 0.2
"""Speeds, in a thing's own size a second."""
SURE_SCORE = 0.9
"""A new detection this sure is worth an early second look."""
DOUBTFUL_LOOKS = 5
"""The most looks spent on a new detection in a still scene."""
CROPS_PER_SECOND, CROPS_BURST = 1.0, 12
"""The most crops that are embedded. In a crowd, the smallest figures go without."""
URGENT_PER_SECOND, URGENT_BURST = 0.4, 6
"""The most steps that go ahead of other streams. In a crowd someone is always arriving, and the others would starve."""
URGENT_RESERVE = 2
"""Steps that mere movement may not use up. A new detection needs them, for its second look and its first crop."""
REVISE_SECONDS = {"active": 2.0, "fixture": 5.0}
"""How stale a stored open sighting may get."""
BLINK_SECONDS = 2.0
"""A blank picture is waited out for this long, as while a camera switches to night mode."""


@dataclass
class _SightingState:
    """What has been made of a confirmed track."""

    id: str
    verdict: LabelVerdict
    best_crops: BestCrops = field(default_factory=BestCrops)
    emitted: Sighting | None = None
    earlier: Sighting | None = None
    """As it was stored before a gap. Its label and appearance stand, since its crops were chosen from all views."""


class SightingTracker:
    def __init__(self, stream: str, settings: StreamSettings, models: Models, urgent: Models | None = None) -> None:
        """`urgent` takes the calls that an arrival waits for."""
        self._stream = stream
        self._labels = settings.labels
        self._labels_checked = not settings.labels
        self._models = models
        self._urgent = urgent or models
        self._urgent_steps = CallBudget(URGENT_PER_SECOND, URGENT_BURST)
        self._gate = ChangeGate()
        self._tracker = Tracker()
        self._label_checker = LabelChecker(models)
        self._looks = CallBudget(LOOKS_PER_SECOND, LOOKS_BURST)
        self._crops = CallBudget(CROPS_PER_SECOND, CROPS_BURST)
        self._looked_at = self._whole_at = -inf
        self._filled_at = -inf
        self._states: dict[Track, _SightingState] = {}
        self._left_open: list[Sighting] = []

    @property
    def unsettled(self) -> float:
        """The earliest start that a sighting yet to be emitted may have."""
        return min((track.start for track in self._tracker.tracks if not track.confirmed), default=inf)

    @property
    def present(self) -> frozenset[str]:
        return frozenset(a.id for a in self._states.values() if a.emitted and a.emitted.present)

    @property
    def expecting(self) -> bool:
        """Whether the next look is likely to make an arrival."""
        return any(_is_promising(track) for track in self._tracker.tracks)

    def take_up(self, sightings: list[Sighting]) -> None:
        """These were open before a gap. From the next frame on, each goes on or is closed."""
        self._left_open = sightings

    async def see(self, frame: Frame, thumbnail: Thumbnail, cut: bool) -> list[Record]:
        """Raises ModelError where the detector fails, with the tracks as they were."""
        await self._check_labels()
        if not thumbnail.blank:
            self._filled_at = frame.time
        elif frame.time - self._filled_at < BLINK_SECONDS:
            return []
        if self._left_open:
            await asyncio.to_thread(self._carry_over, thumbnail)
        change = await asyncio.to_thread(self._gate.change, thumbnail)
        detections = None
        aside: list[Track] = []
        if (cut or self._wants_look(change, frame.time)) and self._looks.left(frame.time) >= 1:
            detections, aside = await self._detect(frame, None if cut else change)
            # Spent afterwards: a failing detector must be asked again, or its frames would pass for seen.
            self._looks.spend(frame.time)
        ended = await asyncio.to_thread(self._tracker.end_shot, frame.image, thumbnail) if cut else []
        records = self._close(ended, gone=True)
        # These can't be followed: they have no place, or there are too many.
        records += [replace(one, present=False, awaited=False, carried_over=True) for one in self._left_open]
        self._left_open = []
        if detections is None:
            self._tracker.hold(frame.time)
        else:
            await asyncio.to_thread(self._take_in, detections, aside, frame, thumbnail)
            await self._update_crops_and_labels(frame, thumbnail)
        records += self._close(self._tracker.expire(frame.time), gone=True)
        for track, state in self._states.items():
            records += self._emit(track, state, only_news=True)
        return records

    def peek(self) -> list[Record]:
        return [self._sighting(track, state) for track, state in self._states.items() if state.emitted]

    def finish(self) -> list[Record]:
        self._gate, self._looked_at, self._whole_at = ChangeGate(), -inf, -inf
        return self._close(self._tracker.end_all(), gone=False)

    def _carry_over(self, thumbnail: Thumbnail) -> None:
        for one in self._left_open[:MAX_TRACKS]:
            if one.path and one.palette is not None and self._counts(one.label):
                track = Track.carried_over(one, one.palette, thumbnail)
                self._tracker.tracks.append(track)
                self._states[track] = _SightingState(one.id, LabelVerdict(one.label), emitted=one, earlier=one)
                self._left_open.remove(one)

    async def _check_labels(self) -> None:
        """A misspelt label would count nothing, in silence. Only the detector knows which there are."""
        if self._labels_checked:
            return
        known = {label.lower() for label in await self._models.labels()}
        if unknown := sorted(set(self._labels or ()) - known):
            raise InputError(
                f"labels of {self._stream}: the detector does not know {', '.join(unknown)}. "
                f"It knows {', '.join(sorted(known))}."
            )
        self._labels_checked = True

    async def _detect(self, frame: Frame, change: Cells | None) -> tuple[list[Detection], list[Track]]:
        """Also gives the tracks that were not looked for."""
        tracks, time = self._tracker.tracks, frame.time
        lately_whole = time - self._whole_at < WHOLE_SECONDS
        if (
            change is not None
            and lately_whole
            and (follow_region := await asyncio.to_thread(region_to_follow, change, tracks, time))
        ):
            found = follow_region.candidates(await self._models.detect(frame.image, follow_region.look), time)
            if found is not None:
                return found, [track for track in tracks if track not in follow_region.tracks]
        is_waking = change is not None and not any(track.present and not track.fixed for track in tracks)
        is_checking = any(not (track.confirmed or track.misses) for track in tracks)
        models = self._models_for(is_waking or is_checking, time, reserve=0 if is_checking else URGENT_RESERVE)
        detections = await models.detect(frame.image)
        self._whole_at = time
        return detections, []

    def _models_for(self, may_be_arrival: bool, time: float, reserve: int = 0) -> Models:
        if not may_be_arrival or self._urgent_steps.left(time) < 1 + reserve:
            return self._models
        self._urgent_steps.spend(time)
        return self._urgent

    def _take_in(self, detections: list[Detection], aside: list[Track], frame: Frame, thumbnail: Thumbnail) -> None:
        self._tracker.update(to_candidates(detections, frame.image), frame.image, thumbnail, aside)
        self._gate.looked(thumbnail, (track.box for track in self._tracker.tracks if track.present))
        self._looked_at = frame.time

    def _wants_look(self, change: Cells | None, time: float) -> bool:
        shown = [track for track in self._tracker.tracks if track.present]
        speed = max((hypot(*t.velocity) / side(t.box) for t in shown if t.confirmed and not t.misses), default=0)
        in_doubt = any(self._in_doubt(track) for track in shown)
        if change is None:
            pace = "moving" if in_doubt else "still"
        elif speed > FAST or self.expecting:
            pace = "urgent"
        elif speed > WALKING or (change & ~covered(t.box for t in shown if t.confirmed)).sum() >= MIN_CELLS:
            pace = "moving"
        else:
            pace = "calm" if in_doubt else "settled"
        return time - self._looked_at >= PACE[pace]

    def _in_doubt(self, track: Track) -> bool:
        """A thing that is new, or was just missed, needs another look even if nothing moves."""
        emitted = track in self._states and self._states[track].emitted
        return track.end < self._looked_at or (not emitted and track.hits + track.misses < DOUBTFUL_LOOKS)

    async def _update_crops_and_labels(self, frame: Frame, thumbnail: Thumbnail) -> None:
        """Take the crops that are due, and vote again on the labels."""
        found = [track for track in self._tracker.tracks if track.confirmed and not track.misses]
        for track in found:
            if track not in self._states:
                self._states[track] = _SightingState(
                    record_id(Sighting, self._stream, track.start, track.number), LabelVerdict(track.label)
                )
        due = [track for track in found if self._wants_crop(track, thumbnail)]
        due.sort(key=lambda track: (len(self._states[track].best_crops.crops), -track.latest.quality))
        due = due[: int(self._crops.left(frame.time))]
        self._crops.spend(frame.time, len(due))
        try:
            subjects = [(self._states[track].id, self._states[track].best_crops, track.latest) for track in due]
            has_new = any(not best_crops.crops for _, best_crops, _ in subjects)
            await take_crops(self._stream, frame, subjects, self._models_for(has_new, frame.time))
            for track in found:
                if not (state := self._states[track]).earlier:
                    state.verdict = await self._label_checker.on(track.votes, state.best_crops.views)
        except ModelError as error:
            log.warning("sightings go without new crops", stream=self._stream, cause=str(error))

    def _wants_crop(self, track: Track, thumbnail: Thumbnail) -> bool:
        state = self._states[track]
        is_person = state.verdict.label == "person"
        if (is_person and not self._counts("person")) or (state.earlier and state.earlier.vector is not None):
            return False
        if state.best_crops.crops and not (thumbnail.in_colour or track.monochrome):
            return False
        return state.best_crops.wants(track.latest, thumbnail.time, track.stationary and not is_person)

    def _counts(self, label: str) -> bool:
        return self._labels is None or label.lower() in self._labels

    def _close(self, tracks: list[Track], gone: bool) -> list[Record]:
        records = []
        for track in tracks:
            if state := self._states.pop(track, None):
                records += self._emit(track, state, only_news=False, gone=gone)
        return records

    def _emit(self, track: Track, state: _SightingState, only_news: bool, gone: bool = False) -> list[Record]:
        emitted, label = state.emitted, state.verdict.label
        settled = emitted is not None and (track.proven or state.earlier is not None)
        if not (self._counts(label) and (settled or state.verdict.holds(track.steadiness, emitted is not None))):
            state.emitted = None
            withdrawn = [emitted.id, *state.best_crops.withdraw()] if emitted else []
            return [Retraction(id=i, stream=self._stream, start=track.start, end=track.end) for i in withdrawn]
        crops = state.best_crops.news()
        if only_news and emitted and not crops and (emitted.label, emitted.present) == (label, track.present):
            stale = REVISE_SECONDS["fixture" if track.fixed and label != "person" else "active"]
            if track.end - emitted.end < stale:
                return []
        state.emitted = self._sighting(track, state, gone)
        return [*crops, state.emitted]

    def _sighting(self, track: Track, state: _SightingState, gone: bool = False) -> Sighting:
        colours, appearance = track.colours(state.verdict.label), state.best_crops.appearance
        return Sighting(
            id=state.id,
            stream=self._stream,
            start=track.start,
            end=track.end,
            text=_describe(state.verdict.label, colours),
            vector=state.earlier.vector if state.earlier and appearance is None else appearance,
            label=state.verdict.label,
            score=track.score,
            path=track.path,
            attributes=colours,
            palette=track.palette,
            stationary=track.stationary,
            present=track.present and not gone,
            awaited=not (track.present or gone),
            carried_over=state.earlier is not None,
            monochrome=track.monochrome,
            pattern=track.pattern if track.at_rest and not gone else None,
        )


def _is_promising(track: Track) -> bool:
    return track.hits == 1 and not track.misses and track.score > SURE_SCORE


def _describe(label: str, colours: dict[str, str]) -> str:
    if top := colours.get("top"):
        return f"person in {'an' if top[0] in 'aeiou' else 'a'} {top} top"
    return f"{colours['colour']} {label}" if colours else label
