"""Tells what is alive from scenery. Boxes wander and jump, so only pixels show that a thing has stirred."""

from collections.abc import Sequence

from framelore.ingest.background.foreground import CLEAR_SHARE, MIN_SHARE, Foreground, Mask
from framelore.ingest.background.kinds import SELF_MOVING
from framelore.ingest.tracking.course import MOVED_SIDES
from framelore.ingest.tracking.track import MIN_STIRS, SURE_SCORE, Track
from framelore.ingest.types.geometry import area, grown, iou, region, share_inside
from framelore.models.skills import Box

NEW_HITS = 3
"""A thing has come if it is foreground in its first detections."""
TRAVEL_SIDES = 1.0
"""A way that leaves no doubt. The box of a chair wanders less when someone sits on it."""
STIR_SECONDS = 2.0
"""Stirs further apart do not add up."""
STIR_SHARE, STIR_CHANGING = 0.02, 0.2
"""A hand or a head that moves has the first share of a person's box, and the second of it is new in this frame."""
OWN_MARGIN, NEAR_MARGIN = 0.3, 1.5
"""Around a box, in its size: where a blob can be a part of it, and where one casts doubt on that."""
ON_SCREEN_SHARE = 0.85


def note_stirring(track: Track, tracks: Sequence[Track], foreground: Foreground) -> None:
    """Call it once a frame."""
    if not track.present or track.stirs >= MIN_STIRS:
        return
    if _stirs(track, tracks, foreground):
        track.stirs = track.stirs + 1 if foreground.time - track.stirred_at <= STIR_SECONDS else 1
        track.stirred_at = foreground.time


def is_on_screen(track: Track, screens: Sequence[Box]) -> bool:
    """Someone in front of a screen has come there from outside it."""
    return any(all(share_inside(box, screen) > ON_SCREEN_SHARE for _, box in track.path) for screen in screens)


def own_share(track: Track, tracks: Sequence[Track], foreground: Foreground, mask: Mask) -> float:
    """The share of its box that is set in the mask, and is not someone else's."""
    where = region(mask, track.box)
    return float((mask[where] & ~_others(track, tracks, foreground)[where]).mean())


def _stirs(track: Track, tracks: Sequence[Track], foreground: Foreground) -> bool:
    if not foreground.fixed:
        return track.moved and not track.has_background
    # Grey on grey is hardly foreground, but it is found ever further on, and its edges change.
    if track.way > TRAVEL_SIDES:
        return bool(foreground.changing[region(foreground.changing, track.box)].any())
    if not foreground.blobs:
        return False
    is_away = track.way > MOVED_SIDES
    if is_away and track.label != "person":
        return track.label in SELF_MOVING and foreground.share(track.box) >= MIN_SHARE
    if track.label not in SELF_MOVING and _others(track, tracks, foreground)[region(foreground.mask, track.box)].any():
        return False
    if is_away or (track.hits <= NEW_HITS and track.thumbnail.time == foreground.time):
        least = MIN_SHARE if is_away or track.stirs else CLEAR_SHARE
        return own_share(track, tracks, foreground, foreground.mask) >= least
    if track.label != "person" or track.score < SURE_SCORE:
        return False
    # With anything else about, it may be that one's hand or shadow.
    near = [blob for blob in foreground.blobs if iou(blob.box, grown(track.box, NEAR_MARGIN)) > 0]
    return all(share_inside(blob.box, grown(track.box, OWN_MARGIN)) > 0.9 for blob in near) and any(
        iou(blob.box, track.box) > 0
        and blob.pixels > STIR_SHARE * area(track.box) * foreground.mask.size
        and blob.share(foreground.changing) > STIR_CHANGING
        and not blob.share(_others(track, tracks, foreground))
        and not foreground.is_light(blob)
        for blob in near
    )


def _others(track: Track, tracks: Sequence[Track], foreground: Foreground) -> Mask:
    return foreground.covered((t.expected(foreground.time) for t in tracks if t is not track and t.astir), 0.25)
