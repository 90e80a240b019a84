"""What a miss of the detector means for a track, and when a track is over."""

from framelore.ingest.background.foreground import Foreground
from framelore.ingest.codec.lighting import pattern_of
from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.tracking.stationary import RestStatus
from framelore.ingest.tracking.track import Track
from framelore.ingest.types.geometry import edges_touched, grown, share_inside
from framelore.models.skills import WHOLE, Box, Image

TENTATIVE_SECONDS = 4
"""A tentative track that is not confirmed by then is dropped."""
MAX_TRUSTED_MISSES = 30
"""Looks for which unchanged pixels keep a thing that the detector misses, and no more than found it."""
MAX_FOLLOWED_MISSES = 6
"""Looks for which a moving thing is followed though the detector misses it."""
WAIT_SECONDS = {"left": 1.0, "hidden": 4.0, "fixed": 30.0, "interrupted": 5.0}
"""How long a lost track awaits its thing. Longer bridges more occlusions, and joins more strangers."""
GONE_SHARE = 0.1
"""A lost track is over once its course has left no more of it in the frame."""


def miss(track: Track, image: Image, thumbnail: Thumbnail, foreground: Foreground, status: RestStatus) -> None:
    time = thumbnail.time
    track.misses += 1
    if track.placed_at == time and track.stirred and not track.at_rest and track.misses <= MAX_FOLLOWED_MISSES:
        return
    if status == "unlit":
        track.interrupted, track.covered_at = True, time
        if track.present:
            track.stay(time)
        return
    if status == "recognised" and (track.interrupted or thumbnail.relit(track.reference)):
        track.reference, track.pattern = thumbnail, pattern_of(image, track.box)
        track.interrupted, track.proven = False, True
    # What drove in and parked is no false positive, nor is someone who came and lay down.
    sure = track.proven or (track.moved and (track.fixed or (track.at_rest and track.stands_out(foreground))))
    track.overlooked += status == "unchanged" and not sure
    walked_out = track.was_walking and _at_side(track)
    is_in_place = status != "changed" and not (walked_out or track.is_gone(foreground))
    if is_in_place and (sure or track.misses <= min(track.hits, MAX_TRUSTED_MISSES)):
        track.stay(time)
    elif (
        (track.misses > 1 and (track.fixed or not track.stirred))
        or walked_out
        or edges_touched(track.box)
        or _has_left(track, time)
    ):
        track.present = False
    else:
        track.lost = True


def hides(other: Track, track: Track) -> bool:
    """A thing that has settled where another stood before a gap does not hide that one: it has its place."""
    replaces = track.interrupted and other.fixed and other.label != "person"
    return share_inside(track.box, other.box) > 0.3 and not replaces


def is_over(track: Track, time: float) -> bool:
    if not track.confirmed and (track.misses > 1 or time - track.start > TENTATIVE_SECONDS):
        return True
    if track.lost and not track.fixed and share_inside(track.expected(time), WHOLE.region) < GONE_SHARE:
        return True
    if track.present or not track.confirmed:
        return False
    drove_off = not track.at_rest and _has_left(track, time) and track.covered_at <= track.end
    if (track.fixed and not drove_off) or (track.at_rest and track.interrupted):
        return time - track.covered_at > WAIT_SECONDS["interrupted" if track.interrupted else "fixed"]
    return time - track.end > WAIT_SECONDS["left" if _has_left(track, time) or _at_side(track) else "hidden"]


def _has_left(track: Track, time: float) -> bool:
    """Whether its course has taken it to the border that it was heading for."""
    (across, down), box = track.velocity, track.expected(min(time, track.end + WAIT_SECONDS["left"]))
    ahead = Box(
        box.left if across < -abs(down) / 2 else 0.5,
        box.top if down < -abs(across) / 2 else 0.5,
        box.right if across > abs(down) / 2 else 0.5,
        box.bottom if down > abs(across) / 2 else 0.5,
    )
    return bool(edges_touched(ahead))


def _at_side(track: Track) -> bool:
    return edges_touched(grown(track.box, 0.2)._replace(top=0.5, bottom=0.5)) > 0
