"""What is forgotten of one stream, and what that leaves of a record or of media."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Literal, TypeVar

import numpy as np

from framelore.ingest.speech.transcriber import from_cue
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.media import Cue, Frame, Media
from framelore.ingest.types.observations import (
    Activity,
    Crop,
    KeyFrame,
    PathPoint,
    Picture,
    Record,
    Retraction,
    ScreenText,
    Sighting,
    Turn,
    Utterance,
    record_id,
)
from framelore.memory.states.history import ZoneExample, ZoneState
from framelore.memory.types.records import Account, Caption, Edge, Entity, Firing, Mark, Reflection, Scene, State
from framelore.models.skills import SAMPLE_RATE

R = TypeVar("R", bound=Record)
StoredRedaction = dict[Literal["sight", "hearing", "tracks"], list[TimeRange]]

SNAPSHOTS = (Picture, Crop, KeyFrame, Caption, Scene, Reflection, ZoneExample, Firing)
"""They show the moment at their start, for however long they then stand."""
LEAST_REMAINDER_SECONDS = 1.0
"""A shorter rest of a sighting or of a text on screen goes too: their ends are no surer than this."""


@dataclass(frozen=True)
class Redaction:
    sight: IntervalSet = field(default_factory=IntervalSet)
    """No picture of these stays, nor anything that was read from one."""
    hearing: IntervalSet = field(default_factory=IntervalSet)
    tracks: IntervalSet = field(default_factory=IntervalSet)
    """Where sightings go too. Forgetting one entity leaves those of the others."""

    @classmethod
    def of(cls, stored: StoredRedaction) -> "Redaction":
        return cls(**{part: IntervalSet(spans) for part, spans in stored.items()})

    def stored(self) -> StoredRedaction:
        return {"sight": list(self.sight), "hearing": list(self.hearing), "tracks": list(self.tracks)}

    def __or__(self, other: "Redaction") -> "Redaction":
        return Redaction(self.sight | other.sight, self.hearing | other.hearing, self.tracks | other.tracks)

    @cached_property
    def video(self) -> IntervalSet:
        """Video holds both senses."""
        return self.sight | self.hearing

    def remains(self, record: Record) -> Sequence[Record]:
        """The record, its parts outside the redaction, or nothing. The first part keeps the id."""
        if isinstance(record, Utterance):
            return _words_outside(record, self.hearing)
        gone = self._intervals_for(record)
        if isinstance(record, Reflection | Account):
            # It tells of frames from all through its time, so no part of it can stay.
            return [] if gone.touches(record.start, record.end) else [record]
        if not gone.touches(record.start, record.end):
            return [record]
        if isinstance(record, SNAPSHOTS) and gone.touches(record.start, record.start):
            return []
        if isinstance(record, Activity) and record.kind != "moved":
            # It happened at its start. The rest of its time is only the wait to be sure.
            return [] if gone.touches(record.start, record.start) else [record]
        spans = gone.outside(record.start, record.end)
        if isinstance(record, Sighting | ScreenText):
            spans = [(start, end) for start, end in spans if end - start >= LEAST_REMAINDER_SECONDS]
        return _numbered([_part(record, *span) for span in spans])

    def muted(self, media: Media) -> Media | None:
        """What a recording that is replayed again may still give the models."""
        if isinstance(media, Frame):
            return None if self.sight.touches(media.time, media.time) else media
        if not self.hearing.touches(media.time, media.end):
            return media
        if isinstance(media, Cue):
            parts = _words_outside(from_cue("", media), self.hearing)
            return next((replace(media, time=part.start, end=part.end, text=part.text) for part in parts), None)
        kept = np.zeros_like(media.samples)
        for start, end in self.hearing.outside(media.time, media.end):
            kept[round((start - media.time) * SAMPLE_RATE) : round((end - media.time) * SAMPLE_RATE)] = 1
        return media.changed(lambda samples: samples * kept)

    def _intervals_for(self, record: Record) -> IntervalSet:
        if isinstance(record, Edge | State):
            return {"track": self.tracks, "speech": self.hearing}.get(record.origin, self.sight)
        if isinstance(record, Turn):
            return self.hearing
        if isinstance(record, Sighting | ZoneState | Mark):
            return self.tracks
        is_guess = isinstance(record, Entity) and record.guessed
        is_of_pictures = isinstance(record, (*SNAPSHOTS, ScreenText, Activity, Account))
        return self.sight if is_guess or is_of_pictures else IntervalSet()


def admitted(redactions: Mapping[str, Redaction], records: Sequence[Record]) -> list[Record]:
    """What may be stored of these. A question or a replay that is under way must not refill a redacted interval."""
    kept: list[Record] = []
    for record in records:
        if (redaction := redactions.get(record.stream)) is None or isinstance(record, Firing):
            kept.append(record)
        elif not _is_settled(record, redaction):
            kept += redaction.remains(record)
    return kept


def _is_settled(record: Record, redaction: Redaction) -> bool:
    """Inside a redaction no sighting is made, and a resumed replay withdraws neither others' sightings nor the gap."""
    if isinstance(record, Retraction) and record.id.startswith("coverage."):
        return "-forgotten-" in record.id.split(".", 2)[2]
    return record.id.startswith("sighting.") and redaction.sight.holds(record.start, record.end)


def _words_outside(utterance: Utterance, gone: IntervalSet) -> list[Utterance]:
    if not gone.touches(utterance.start, utterance.end):
        return [utterance]
    runs = (tuple(run) for cut, run in groupby(utterance.words, lambda w: gone.touches(w.start, w.end)) if not cut)
    parts = [
        replace(utterance, words=words, start=words[0].start, end=words[-1].end, text=text, vector=None)
        for words in runs
        if (text := "".join(word.text for word in words).strip())
    ]
    # A redaction may lie in a pause between two words.
    return [utterance] if [part.words for part in parts] == [utterance.words] else _numbered(parts)


def _part(record: R, start: float, end: float) -> R:
    if isinstance(record, Turn):
        # Its voice print was taken over the whole of it.
        return replace(record, start=start, end=end, voice=None, voiced=min(record.voiced, end - start))
    if not isinstance(record, Sighting | Activity):
        return replace(record, start=start, end=end)
    path = [point for point in record.path if start <= point.time <= end]
    # The path is thinned, so a thing at rest has no point in a later part.
    path = path or [PathPoint(start, point.box) for point in record.path if point.time < start][-1:]
    if isinstance(record, Activity):
        return replace(record, start=start, end=end, path=tuple(path))
    cut_short = end < record.end
    has_stirred = record.stirred_at is not None and record.stirred_at <= end
    return replace(
        record,
        start=start,
        end=end,
        path=tuple(path),
        scenery=not (record.arrived or has_stirred),
        stirred_at=max(record.onset, start) if has_stirred else None,
        present=record.present or cut_short,
        awaited=record.awaited and not cut_short,
        carried_over=record.carried_over or start > record.start,
        # They were taken over the whole of it.
        vector=None,
        palette=None,
        pattern=None if cut_short else record.pattern,
    )


def _numbered(parts: list[R]) -> list[R]:
    def later(part: R) -> R:
        return replace(part, id=record_id(type(part), part.stream, part.start, part.id.split(".", 3)[-1]))

    return [*parts[:1], *map(later, parts[1:])]
