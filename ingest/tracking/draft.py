"""A confirmed track's sighting while it is being written: its label, its crops, and when it is stored again."""

from collections.abc import Collection
from math import inf

from framelore.ingest.background.kinds import SCREENS, SELF_MOVING
from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.tracking.course import MOVED_SIDES
from framelore.ingest.tracking.crops import BestCrops
from framelore.ingest.tracking.labels import LabelVerdict
from framelore.ingest.tracking.track import INERT_SECONDS, MIN_STIRS, Track
from framelore.ingest.types.observations import Record, Retraction, Sighting, record_id

REVISE_SECONDS = {"active": 2.0, "fixture": 5.0}
"""How stale a stored open sighting may get."""
MIN_SCENERY_SECONDS = 10.0
"""What is gone sooner, and never stirred, was a flicker or a second box around something else."""


class Draft:
    def __init__(self, stream: str, track: Track, labels: Collection[str] | None, earlier: Sighting | None = None):
        """`labels` are those that count."""
        self.id = earlier.id if earlier else record_id(Sighting, stream, track.start, track.number)
        self.track = track
        self.verdict = LabelVerdict(earlier.label if earlier else track.label)
        self.best_crops = BestCrops()
        self.emitted = self.earlier = earlier
        """As it was stored last, and before a gap. Then its label and appearance stand, as chosen from all views."""
        self.on_screen = False
        self.apart = True
        """It has only been found before a background, and has not gone along beside a person."""
        self._scenery_until = (earlier.end if earlier.scenery else earlier.stirred_at or -inf) if earlier else -inf
        self._stream = stream
        self._labels = labels

    @property
    def trusted(self) -> bool:
        """Whether the detector is believed, be its label one that counts or not."""
        track, is_emitted = self.track, self.emitted is not None
        is_settled = is_emitted and (track.proven or self.earlier is not None)
        # A couch that drives by is a car, and only its crop could say so.
        if track.moved and self.verdict.label not in SELF_MOVING and not (self.best_crops.crops or is_settled):
            return False
        return is_settled or self.verdict.holds(track.steadiness, is_emitted, track.stirred, track.travelled)

    @property
    def scenery(self) -> bool:
        return self.on_screen or not self.track.stirred

    @property
    def is_screen(self) -> bool:
        return self.verdict.label in SCREENS and self.trusted and not self.track.moved

    def wants_crop(self, thumbnail: Thumbnail) -> bool:
        track, is_person = self.track, self.verdict.label == "person"
        if (is_person and not self._counts("person")) or (self.earlier and self.earlier.vector is not None):
            return False
        if self.best_crops.crops and not (thumbnail.in_colour or track.monochrome):
            return False
        is_fixture = self.scenery or (track.stationary and not is_person)
        return self.best_crops.wants(track.latest, thumbnail.time, is_fixture)

    def news(self) -> list[Record]:
        track, emitted = self.track, self.emitted
        if self.scenery:
            self._scenery_until = track.end
        if not (self._counts(self.verdict.label) and self.trusted):
            return self._withdraw()
        if track.undecided and not emitted:
            return []
        crops, now = self.best_crops.news(), (self.verdict.label, track.present, self.scenery)
        if emitted and not crops and (emitted.label, emitted.present, emitted.scenery) == now:
            stale = REVISE_SECONDS["fixture" if track.fixed_object or not track.stirred else "active"]
            if track.end - emitted.end < stale:
                return []
        self.emitted = self.sighting()
        return [*crops, self.emitted]

    def close(self, gone: bool) -> list[Record]:
        """It is `gone`, or else watching has stopped."""
        track = self.track
        is_proven = (track.proven or track.interrupted) and track.at_rest
        # It was seen to start off, or it went while nobody watched.
        if gone and ((track.stirs and track.way > MOVED_SIDES) or (is_proven and self.verdict.label != "person")):
            track.stirs = MIN_STIRS
        is_fleeting = not (track.stirred or is_proven) and track.end - track.start < MIN_SCENERY_SECONDS
        if (is_fleeting and (gone or not track.present)) or not (self._counts(self.verdict.label) and self.trusted):
            return self._withdraw()
        return [*self.best_crops.news(), self.sighting(gone)]

    def sighting(self, gone: bool = False) -> Sighting:
        track, label = self.track, self.verdict.label
        colours, appearance = track.colours(label), self.best_crops.appearance
        was_scenery = not self.scenery and self._scenery_until - track.start > 2 * INERT_SECONDS
        return Sighting(
            id=self.id,
            stream=self._stream,
            start=track.start,
            end=track.end,
            text=_describe(label, colours),
            vector=self.earlier.vector if self.earlier and appearance is None else appearance,
            label=label,
            score=track.score,
            path=track.path,
            attributes=colours,
            palette=track.palette,
            stationary=track.stationary,
            scenery=self.scenery,
            on_screen=self.on_screen,
            stirred_at=self._scenery_until if was_scenery else None,
            present=track.present and not gone,
            awaited=not (track.present or gone),
            carried_over=self.earlier is not None,
            monochrome=track.monochrome,
            pattern=track.pattern if (track.at_rest and not gone) or self.scenery or not track.moved else None,
        )

    def _counts(self, label: str) -> bool:
        return self._labels is None or label.lower() in self._labels

    def _withdraw(self) -> list[Record]:
        withdrawn, self.emitted = [self.id, *self.best_crops.withdraw()] if self.emitted else [], None
        return [Retraction(id=i, stream=self._stream, start=self.track.start, end=self.track.end) for i in withdrawn]


def _describe(label: str, colours: dict[str, str]) -> str:
    if top := colours.get("top"):
        return f"person in {'an' if top[0] in 'aeiou' else 'a'} {top} top"
    return f"{colours['colour']} {label}" if colours else label
