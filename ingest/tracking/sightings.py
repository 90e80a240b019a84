"""Runs the object detector on a stream's frames, and turns tracks into sightings."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import inf

import structlog

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.background.foreground import Foreground, Thing
from framelore.ingest.background.movers import Mover
from framelore.ingest.codec.motion import ChangeGate, Thumbnail
from framelore.ingest.tracking.crops import take_crops
from framelore.ingest.tracking.detections import to_candidates
from framelore.ingest.tracking.draft import Draft
from framelore.ingest.tracking.labels import LabelChecker
from framelore.ingest.tracking.looks import LookScheduler, is_trusted
from framelore.ingest.tracking.scenery import is_on_screen
from framelore.ingest.tracking.track import Track
from framelore.ingest.tracking.tracker import MAX_TRACKS, Tracker
from framelore.ingest.types.budget import CallBudget
from framelore.ingest.types.geometry import around, iou, square_around
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Record, Sighting
from framelore.models.client import ModelError, Models
from framelore.models.skills import WHOLE, Detection, Look

log = structlog.get_logger()

PARKED_SECONDS = 10.0
"""An object that has stood for this long becomes background, so that what passes in front of it shows."""
LOST_SECONDS = 0.3
"""A thing that could not be followed has most likely gone on by about this long."""
CROPS_PER_SECOND, CROPS_BURST = 1.0, 12
"""The most crops that are embedded. In a crowd, the smallest figures go without."""
URGENT_PER_SECOND, URGENT_BURST = 0.4, 6
"""The most steps that go ahead of other streams. In a crowd someone is always arriving, and the others would starve."""
URGENT_RESERVE = 2
"""Steps that mere movement may not use up. A new detection needs them, for its second look and its first crop."""


class SightingTracker:
    def __init__(self, stream: str, settings: StreamSettings, models: Models, urgent: Models | None = None) -> None:
        """`urgent` takes the calls that an arrival waits for."""
        self._stream = stream
        self._labels = settings.labels
        self._labels_checked = not settings.labels
        self._models = models
        self._urgent = urgent or models
        self._urgent_steps = CallBudget(URGENT_PER_SECOND, URGENT_BURST)
        self._gate, self._changed = ChangeGate(), True
        self._tracker = Tracker()
        self._label_checker = LabelChecker(self._urgent)
        self._looks = LookScheduler()
        self._crops = CallBudget(CROPS_PER_SECOND, CROPS_BURST)
        self._drafts: dict[Track, Draft] = {}
        self._left_open: list[Sighting] = []

    @property
    def unsettled(self) -> float:
        """The earliest start that a sighting yet to be emitted may have."""
        return min((track.start for track in self._tracker.tracks if track.undecided), default=inf)

    @property
    def present(self) -> frozenset[str]:
        """The sightings in view, but for scenery."""
        return frozenset(d.id for d in self._drafts.values() if d.emitted and d.emitted.present and not d.scenery)

    def take_up(self, sightings: list[Sighting]) -> None:
        """These were open before a gap. From the next frame on, each goes on or is closed."""
        self._left_open = sightings

    def amend(self, whole: Sighting, parts: Collection[str]) -> None:
        """The track that goes on takes over the whole sighting's past. The other parts' tracks are dropped."""
        self._left_open = [one for one in self._left_open if one.id not in parts]
        for track, draft in list(self._drafts.items()):
            if draft.id == whole.id and track.end >= whole.end:
                track.take_past(whole)
                self._drafts[track] = Draft(self._stream, track, self._labels, whole)
            elif draft.id in parts and track.end <= whole.end:
                self._tracker.tracks.remove(track)
                del self._drafts[track]

    @property
    def things(self) -> list[Thing]:
        return [self._thing(track) for track in self._tracker.tracks if track.present]

    def follow(self, thumbnail: Thumbnail, foreground: Foreground, cut: bool) -> None:
        """Call it first, with each frame. It blocks."""
        if self._left_open:
            self._carry_over(thumbnail)
        self._tracker.follow(foreground, cut)
        self._changed = self._gate.change(thumbnail) is not None

    async def see(
        self, frame: Frame, thumbnail: Thumbnail, foreground: Foreground, movers: Sequence[Mover], cut: bool
    ) -> list[Record]:
        """`movers` are no sightings yet. Raises ModelError where the detector fails."""
        await self._check_labels()
        tracks = self._tracker.tracks
        look = self._looks.plan(frame.time, tracks, movers, self._changed, foreground.fixed, cut)
        detections = await self._detect(frame, look, bool(movers)) if look else []
        ended = await asyncio.to_thread(self._tracker.end_shot, frame.image, thumbnail) if cut else []
        records = self._close(ended, gone=True)
        # These can't be followed: they have no place, or there are too many.
        records += [replace(one, present=False, awaited=False, carried_over=True) for one in self._left_open]
        self._left_open = []
        if look:
            await asyncio.to_thread(self._take_in, detections, look, movers, frame, thumbnail, foreground)
        self._tracker.note_stirring(foreground)
        if look:
            await self._update_crops_and_labels(frame, thumbnail)
        records += self._close(self._tracker.expire(frame.time), gone=True)
        screens = [track.box for track, draft in self._drafts.items() if draft.is_screen]
        for track, draft in self._drafts.items():
            draft.on_screen = not draft.is_screen and track.stirred and is_on_screen(track, screens)
            records += draft.news()
        return records

    def peek(self) -> list[Record]:
        return [draft.sighting() for draft in self._drafts.values() if draft.emitted]

    def finish(self) -> list[Record]:
        self._gate = ChangeGate()
        self._looks.restart()
        return self._close(self._tracker.end_all(), gone=False)

    def _carry_over(self, thumbnail: Thumbnail) -> None:
        for one in self._left_open[:MAX_TRACKS]:
            if one.path and one.palette is not None and (self._labels is None or one.label.lower() in self._labels):
                track = Track.carried_over(one, one.palette, thumbnail)
                self._tracker.tracks.append(track)
                self._drafts[track] = Draft(self._stream, track, self._labels, one)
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

    async def _detect(self, frame: Frame, look: Look, something_moves: bool) -> list[Detection]:
        tracks = self._tracker.tracks
        is_waking = something_moves and not any(track.present and not track.fixed for track in tracks)
        is_checking = any(not (track.confirmed or track.misses) for track in tracks)
        models = self._models_for(is_waking or is_checking, frame.time, reserve=0 if is_checking else URGENT_RESERVE)
        image = frame.image if look.region == WHOLE.region else await asyncio.to_thread(frame.part, look.region)
        return await models.detect(image, look)

    def _models_for(self, may_be_arrival: bool, time: float, reserve: int = 0) -> Models:
        if not may_be_arrival or self._urgent_steps.left(time) < 1 + reserve:
            return self._models
        self._urgent_steps.spend(time)
        return self._urgent

    def _take_in(
        self, detections: list[Detection], look: Look, movers: Sequence[Mover], frame: Frame, thumbnail: Thumbnail,
        foreground: Foreground,
    ) -> None:  # fmt: skip
        candidates = to_candidates(detections, frame.image, foreground.mask)
        trusted = [one for one in candidates if is_trusted(one, look)]
        self._tracker.update(trusted, frame.image, thumbnail, foreground, look)
        self._looks.looked(frame.time, look, movers)
        if look.region == WHOLE.region:
            self._gate.looked(thumbnail, (track.box for track in self._tracker.tracks if track.present))

    def _thing(self, track: Track) -> Thing:
        draft = self._drafts.get(track)
        named = draft if draft and draft.trusted else None
        box = track.expected(track.placed_at + LOST_SECONDS * track.lost)
        if track.end - track.stirred_at < LOST_SECONDS:
            # The place that it has just left differs from the background too.
            box = around([box, track.path[0].box])
        return Thing(
            box,
            named.verdict.label if named else track.label,
            max(track.start, track.stirred_at),
            named.id if named else None,
            moves=not named.scenery if named else track.stirred and not track.confirmed,
            parked=track.fixed_object and track.rested >= PARKED_SECONDS,
            pending=track.undecided and not track.misses,
            misnamed=bool(draft and draft.verdict.is_misnamed and track.stirred),
            is_screen=bool(named and named.is_screen),
        )

    async def _update_crops_and_labels(self, frame: Frame, thumbnail: Thumbnail) -> None:
        """Take the crops that are due, and vote again on the labels."""
        tracks = [track for track in self._tracker.tracks if track.confirmed]
        self._drafts |= {t: Draft(self._stream, t, self._labels) for t in tracks if t not in self._drafts}
        found = [self._drafts[track] for track in tracks if track.thumbnail is thumbnail]
        people = [track for track in tracks if track.label == "person" and track.stirred and track.present]
        for draft in found:
            around_it = square_around(draft.track.box, frame.image)
            is_beside = any(iou(around_it, person.box) for person in people if person is not draft.track)
            draft.apart &= draft.track.has_background and not (is_beside and draft.track.travelled)
        due = [draft for draft in found if draft.wants_crop(thumbnail)]
        due.sort(key=lambda draft: (len(draft.best_crops.crops), draft.scenery, -draft.track.latest.quality))
        due = due[: int(self._crops.left(frame.time))]
        self._crops.spend(frame.time, len(due))
        try:
            subjects = [(draft.id, draft.best_crops, draft.track.latest) for draft in due]
            has_new = any(not draft.best_crops.crops for draft in due)
            await take_crops(self._stream, frame, subjects, self._models_for(has_new, frame.time))
            for draft in found:
                if not draft.earlier:
                    track, views = draft.track, draft.best_crops.views
                    draft.verdict = await self._label_checker.on(track.votes, views, track.moved, draft.apart)
        except ModelError as error:
            log.warning("sightings go without new crops", stream=self._stream, cause=str(error))

    def _close(self, tracks: list[Track], gone: bool) -> list[Record]:
        return [record for track in tracks if track in self._drafts for record in self._drafts.pop(track).close(gone)]
