"""Multi-object tracking: starts, continues and ends tracks."""

from collections.abc import Mapping

from framelore.ingest.background.foreground import MIN_SHARE, Foreground
from framelore.ingest.codec.motion import Cells, Thumbnail
from framelore.ingest.tracking.association import associate
from framelore.ingest.tracking.detections import Candidate
from framelore.ingest.tracking.endings import hides, is_over, miss
from framelore.ingest.tracking.following import follow
from framelore.ingest.tracking.scenery import note_stirring
from framelore.ingest.tracking.stationary import IN_PLACE_IOU, is_recognised, rest_status
from framelore.ingest.tracking.track import MIN_STIRS, SURE_SCORE, Track
from framelore.ingest.types.geometry import edges_touched, grown, iou, share_inside
from framelore.models.skills import WHOLE, Box, Image, Look

START_SCORE = 0.7
"""A weaker detection starts no track."""
CONFIRMING = ((2, 0.93), (3, 0.85), (5, 0.78))
"""A track is a sighting after this many hits with this mean score. Less lets flickers through; more misses things."""
CONFIRMING_MOVED = ((3, 0.7),)
"""Less will do for a thing that travels, which a flicker does not."""
CONFIRMING_MIXED = 0.98
"""The score that it needs while it overlaps another. A detector draws more boxes than a group has people."""
BESIDE, BESIDE_HITS = 0.5, 7
"""Within this margin of another, in its own size, it needs that score or so many hits."""
MIXED_SHARE = 0.2
"""With this much of its box inside another's, it may show some of that one."""
DOUBLE_IOU, DOUBLE_SPEED, DOUBLE_LOOKS, DOUBLE_SECONDS = 0.1, 0.2, 5, 5.0
"""A track that goes along beside another for so many looks, with no detection of its own, is a double, and loses up
to so many seconds. Fewer looks end the track of someone who only passes behind."""
MAX_TRACKS = 150


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def follow(self, foreground: Foreground, cut: bool) -> None:
        """Move the tracks on to this frame."""
        for track in self.tracks:
            track.note_camera(foreground)
            if not cut:
                follow(track, self.tracks, foreground)

    def update(
        self, candidates: list[Candidate], image: Image, thumbnail: Thumbnail, foreground: Foreground, look: Look
    ) -> None:
        """Take in what the detector found in that frame."""
        sought = [
            track
            for track in self.tracks
            if (look == WHOLE or _is_sought(track, look, foreground))
            and not (track.hits > 1 and is_over(track, thumbnail.time))
        ]
        changes: dict[float, Cells] = {}
        statuses = {}
        for track in sought:
            if track.reference.time not in changes:
                changes[track.reference.time] = thumbnail.changed(track.reference)
            statuses[track] = rest_status(track, image, thumbnail, changes[track.reference.time], candidates)
        # A guess in the dark must neither stand for the thing that is waiting there nor double it.
        unlit = [track.box for track in sought if statuses[track] == "unlit"]
        candidates = [
            candidate for candidate in candidates if not any(iou(candidate.box, box) > IN_PLACE_IOU for box in unlit)
        ]

        matches = associate(statuses, candidates, thumbnail, foreground)
        found = {track: candidates[column] for track, column in matches.items()}
        places = {t: t.expected(thumbnail.time) for t in sought if t.present and t.astir}
        places |= {t: candidate.box for t, candidate in found.items() if t.stirred}
        for track, candidate in found.items():
            track.proven |= track.interrupted and track.fixed
            track.add(candidate, thumbnail, _is_alone(track, places | {track: candidate.box}))
        is_zoom = look.region != WHOLE.region
        for track in sought:
            track.sought_at, track.needs_zoom = thumbnail.time, (track in found) == is_zoom
            if track not in found:
                miss(track, image, thumbnail, foreground, statuses[track])
            bars = CONFIRMING + CONFIRMING_MOVED * track.moved
            is_clear = track.score >= CONFIRMING_MIXED or _is_clear(track, places, thumbnail.time)
            track.confirmed |= is_clear and any(track.hits >= hits and track.score >= score for hits, score in bars)
        _note_doubles(sought, found, thumbnail.time)
        for column, candidate in enumerate(candidates):
            is_new = column not in matches.values() and candidate.score >= START_SCORE and candidate.distinct
            if is_new and len(self.tracks) < MAX_TRACKS:
                self.tracks.append(new := Track(column, candidate, thumbnail))
                new.needs_zoom = is_zoom
                if any(_replaces(new, old) for old in sought):
                    new.stirs = MIN_STIRS
        for track in self.tracks:
            if track.thumbnail is thumbnail:
                track.take_template(foreground)

    def note_stirring(self, foreground: Foreground) -> None:
        for track in self.tracks:
            note_stirring(track, self.tracks, foreground)

    def expire(self, time: float) -> list[Track]:
        """Remove the tracks that are over, and return them."""
        shown = [track for track in self.tracks if track.present and track.confirmed]
        for track in self.tracks:
            if track.fixed and not track.present and any(hides(other, track) for other in shown):
                track.covered_at = time
        doubles = [t for t in self.tracks if len(t.doubled) >= DOUBLE_LOOKS]
        for track in doubles:
            track.cut_back(max(track.doubled[0], time - DOUBLE_SECONDS))
        ended = [track for track in self.tracks if track in doubles or is_over(track, time)]
        self.tracks = [track for track in self.tracks if track not in ended]
        return ended

    def end_shot(self, image: Image, thumbnail: Thumbnail) -> list[Track]:
        """At a cut, end all but the things that still stand in their places: for those it was a change of light."""
        staying = [t for t in self.tracks if t.label != "person" and is_recognised(t, image, thumbnail, [])]
        ended, self.tracks = [track for track in self.tracks if track not in staying], staying
        return ended

    def end_all(self) -> list[Track]:
        ended, self.tracks = self.tracks, []
        return ended


def _is_sought(track: Track, look: Look, foreground: Foreground) -> bool:
    """By a partial look, which finds only foreground."""
    may_move = track.stirred or (not track.inert and foreground.share(track.box) >= MIN_SHARE)
    return may_move and not track.fixed_object and share_inside(grown(track.box, 0), look.region) > 0.9


def _replaces(new: Track, old: Track) -> bool:
    """After a gap another thing stands in its place, so that one has come."""
    return old.interrupted and old.at_rest and new.label != "person" and iou(new.box, old.box) > IN_PLACE_IOU


def _is_alone(track: Track, places: Mapping[Track, Box]) -> bool:
    others = (box for t, box in places.items() if t is not track and (t.label == "person") == (track.label == "person"))
    return not any(share_inside(places[track], box) > MIXED_SHARE for box in others)


def _is_clear(track: Track, places: Mapping[Track, Box], time: float) -> bool:
    """People come from somewhere. A box that is new in the middle of a group is more likely one too many."""
    if track.confirmed or track.alone_at < time:
        return False
    beside = (box for t, box in places.items() if t.confirmed and t.label == track.label)
    is_beside = any(iou(grown(track.box, BESIDE), box) for box in beside)
    return not is_beside or track.hits >= BESIDE_HITS or edges_touched(grown(track.path[0].box, BESIDE)) > 0


def _note_doubles(sought: list[Track], found: Mapping[Track, Candidate], time: float) -> None:
    moving = [track for track in sought if track.confirmed and track.stirred and track.present]
    sure = [track for track in moving if track in found and found[track].distinct and found[track].score > SURE_SCORE]
    for track in moving:
        if track in sure:
            del track.doubled[-1:]
        elif track.speed > DOUBLE_SPEED and any(
            t.label == track.label and iou(t.box, track.box) > DOUBLE_IOU for t in sure
        ):
            track.doubled.append(time)
