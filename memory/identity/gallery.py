"""The re-identification gallery: the last day's sightings, against which a new one is matched."""

from collections.abc import Iterable

from framelore.ingest.types.geometry import iou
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


def similarity(a: Sighting, b: Sighting) -> float:
    if a.label != b.label or a.vector is None or b.vector is None:
        return 0
    shape = float(a.vector @ b.vector)
    if a.palette is None or b.palette is None or a.monochrome != b.monochrome:
        return shape
    return (1 - PALETTE_WEIGHT) * shape + PALETTE_WEIGHT * float(a.palette @ b.palette)


def overlap_in_time(a: Sighting, b: Sighting) -> bool:
    return a.id != b.id and a.start <= b.end and b.start <= a.end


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
        enough = [(score, one) for score, one in scored if score >= _threshold(one, sighting)]
        return [one for _, one in sorted(enough, key=lambda pair: -pair[0])]

    def beside(self, sighting: Sighting) -> list[Sighting]:
        return [one for one in self.sightings.values() if overlap_in_time(one, sighting)]


def _threshold(earlier: Sighting, later: Sighting) -> float:
    fixture = earlier.stationary and earlier.label != "person" and earlier.path and later.path
    return (
        IN_PLACE_SIMILARITY
        if fixture and iou(earlier.path[-1].box, later.path[0].box) > SAME_PLACE
        else MATCH_SIMILARITY
    )
