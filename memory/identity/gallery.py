"""The re-identification gallery: the last day's sightings, against which a new one is matched."""

from collections.abc import Iterable

from framelore.ingest.types.geometry import edges_touched, grown, iou
from framelore.ingest.types.observations import Sighting

DAY_SECONDS = 24 * 3600
"""People change their clothes, so an older match is only a suggestion."""
MAX_SIGHTINGS = 500
PALETTE_WEIGHT = 0.5
"""The share of colour in similarity. The rest is the appearance vector, which sees shape more than colour."""
MATCH_SIMILARITY = 0.93
"""From here two sightings are one individual. Lower merges strangers; higher names a returning visitor anew."""
SAME_PLACE, IN_PLACE_SIMILARITY = 0.7, 0.8
"""A thing that overlaps where a stationary one stood by this much need only be this alike."""
NEAR = 0.5
"""A margin in a box's own size. Within it, one sighting begins where another ended."""
BREAK_SECONDS, BREAK_PALETTE = 5.0, 0.85
"""Who is lost in plain view and found there again this soon, in colours this alike, is on one walk."""
RETURN_SECONDS, RETURN_PALETTE, RETURN_MARGIN = 30.0, 0.95, 0.04
"""Who comes back where they went out is seen from the other side, so only colours can match. They must be this much
more alike than those of anyone who is known to be someone else."""


def similarity(a: Sighting, b: Sighting) -> float:
    if a.label != b.label or a.vector is None or b.vector is None:
        return 0
    shape = float(a.vector @ b.vector)
    if a.palette is None or b.palette is None or a.monochrome != b.monochrome:
        return shape
    return (1 - PALETTE_WEIGHT) * shape + PALETTE_WEIGHT * float(a.palette @ b.palette)


def overlap_in_time(a: Sighting, b: Sighting) -> bool:
    return a.id != b.id and a.start <= b.end and b.start <= a.end


def may_continue(earlier: Sighting, later: Sighting) -> bool:
    """By place, time and colours. Vehicles are left out: the next in a lane comes where the last one went."""
    if not (0 < later.start - earlier.end <= RETURN_SECONDS and earlier.path and later.path):
        return False
    if earlier.label != "person" or later.label != "person" or earlier.scenery or later.scenery:
        return False
    is_near = iou(grown(earlier.path[-1].box, NEAR), grown(later.path[0].box, NEAR)) > 0
    return is_near and _same_colours(earlier, later) >= BREAK_PALETTE


class Gallery:
    def __init__(self) -> None:
        self.sightings: dict[str, Sighting] = {}

    def add(self, sightings: Iterable[Sighting]) -> None:
        for sighting in sightings:
            self.sightings.pop(sighting.id, None)
            self.sightings[sighting.id] = sighting
        for oldest in list(self.sightings)[:-MAX_SIGHTINGS]:
            del self.sightings[oldest]

    def matches(self, sighting: Sighting) -> list[Sighting]:
        """Earlier sightings that look like the same individual, the most similar first."""
        earlier = (one for one in self.sightings.values() if 0 < sighting.start - one.end <= DAY_SECONDS)
        scored = [(similarity(sighting, one), one) for one in earlier]
        enough = [(s, one) for s, one in scored if s >= _threshold(one, sighting) or self._continues(one, sighting)]
        return [one for _, one in sorted(enough, key=lambda pair: -pair[0])]

    def later_matches(self, sighting: Sighting) -> list[Sighting]:
        """Those that would have been matched with it, had it been stored before them."""
        later = (one for one in self.sightings.values() if 0 < one.start - sighting.end <= DAY_SECONDS)
        scored = [(similarity(sighting, one), one) for one in later]
        enough = [(s, one) for s, one in scored if s >= _threshold(sighting, one) or self._continues(sighting, one)]
        return [one for _, one in sorted(enough, key=lambda pair: -pair[0])]

    def beside(self, sighting: Sighting) -> list[Sighting]:
        return [one for one in self.sightings.values() if overlap_in_time(one, sighting)]

    def _continues(self, earlier: Sighting, later: Sighting) -> bool:
        if not may_continue(earlier, later):
            return False
        went, came, alike = earlier.path[-1].box, later.path[0].box, _same_colours(earlier, later)
        if later.start - earlier.end <= BREAK_SECONDS and not (edges_touched(went) or edges_touched(came)):
            return True
        others = (_same_colours(one, other) for one in (earlier, later) for other in self.beside(one))
        return not later.monochrome and alike >= max(RETURN_PALETTE, max(others, default=0) + RETURN_MARGIN)


def _same_colours(a: Sighting, b: Sighting) -> float:
    if a.label != b.label or a.palette is None or b.palette is None or a.monochrome != b.monochrome:
        return 0
    return float(a.palette @ b.palette)


def _threshold(earlier: Sighting, later: Sighting) -> float:
    fixture = earlier.stationary and earlier.label != "person" and earlier.path and later.path
    return (
        IN_PLACE_SIMILARITY
        if fixture and iou(earlier.path[-1].box, later.path[0].box) > SAME_PLACE
        else MATCH_SIMILARITY
    )
