"""Follows a track into a frame that the detector has not seen."""

from collections.abc import Sequence

from framelore.ingest.background.foreground import BARE_SHARE, Foreground
from framelore.ingest.tracking.scenery import own_share
from framelore.ingest.tracking.template import MAX_ERROR, POOR_ERROR
from framelore.ingest.tracking.track import Track
from framelore.ingest.types.geometry import grown, iou, region, share_inside
from framelore.models.skills import WHOLE, Box

QUIET_SHARE = 0.02
"""With less of its box changed since the frame before, a thing has not moved."""
DISTURBED_SHARE = 0.1
"""With this much of its box changing, and nobody in front of it, a thing at rest may be pulling away."""
HIDDEN_SHARE, HIDDEN_SECONDS = 0.4, 2.0
"""With this much of it behind another, a thing is taken to keep its course, for so long at most."""
PRESENT_SECONDS = 1.3
"""How long a thing that can't be followed still counts as in view, as while it passes behind a post."""
DOUBT_PER_SIDE, MAX_DOUBT = 0.7, 2.5
"""How much more widely a thing is sought for each of its sides that it goes in a frame, and at most."""


def follow(track: Track, tracks: Sequence[Track], foreground: Foreground) -> None:
    time = foreground.time
    if not track.present or track.interrupted:
        return
    changing = foreground.changing[region(foreground.changing, grown(track.box, 0.1))].mean()
    is_quiet = foreground.fixed and changing < QUIET_SHARE and not (track.lost or track.is_gone(foreground))
    if is_quiet or (track.confirmed and foreground.fixed and (track.inert or track.fixed_object)):
        moving = 0 if is_quiet else own_share(track, tracks, foreground, foreground.changing & foreground.mask)
        track.lost = moving > DISTURBED_SHARE
        if track.end >= track.sought_at and not track.lost:
            track.stay(time)
    elif any(_is_behind(track, other, time) for other in tracks if other is not track):
        # Its template would as soon follow the one in front.
        track.place(track.expected(time), time)
    elif box := _match(track, foreground):
        track.place(box, time)
    else:
        track.lost = True
        if track.misses and not track.fixed and time - track.end > PRESENT_SECONDS:
            track.present = False


def _match(track: Track, foreground: Foreground) -> Box | None:
    step = track.speed * (foreground.time - track.placed_at)
    doubt = MAX_DOUBT if track.placed_at == track.start else min(1 + DOUBT_PER_SIDE * step, MAX_DOUBT)
    if not track.template:
        return None
    box, error = track.template.find(foreground, track.expected(foreground.time), doubt)
    track.changed_shape = error > POOR_ERROR
    if error > MAX_ERROR or share_inside(box, WHOLE.region) <= 0.5:
        return None
    has_stayed = iou(box, track.box) > 0.9 and not track.stands_out(foreground)
    return box if foreground.share(box) >= BARE_SHARE or has_stayed or not foreground.fixed else None


def _is_behind(track: Track, other: Track, time: float) -> bool:
    """What stands lower in the picture is nearer."""
    return (
        other.box.bottom > track.box.bottom
        and other.present
        and other.astir
        and time - track.alone_at < HIDDEN_SECONDS
        and share_inside(track.expected(time), other.expected(time)) > HIDDEN_SHARE
    )
