"""Data association: which candidate continues which track, by place, size and colours (Hungarian assignment)."""

from collections.abc import Mapping, Sequence
from math import dist, inf, log

import numpy as np
from scipy.optimize import linear_sum_assignment

from framelore.ingest.background.foreground import BARE_SHARE, Foreground
from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.tracking.course import FAST
from framelore.ingest.tracking.detections import Candidate
from framelore.ingest.tracking.stationary import IN_PLACE_IOU, RestStatus
from framelore.ingest.tracking.track import Track
from framelore.ingest.types.geometry import centre, edges_touched, grown, iou, share_inside, side
from framelore.models.skills import WHOLE, Box

FIRST_SCORE, ELSEWHERE_SCORE = 0.95, 0.8
"""Candidates this sure are matched first, as in ByteTrack. Below the second, one must overlap its track."""
PLACE_ERROR, COURSE_ERROR, MIXED_ERROR, FIRST_SPEED = 0.2, 0.6, 0.25, 3.0
"""Standard errors in a thing's own size: of a box; a second without being followed; a second among others, where the
wrong one may have been followed; and a second of a thing whose course is not known yet."""
SPEED_ERROR = 0.2
"""The share of its speed that adds to the error of its course."""
MAX_ERROR, MAX_ERRORS = 1.2, 3.0
"""The largest standard error, and how many of them a thing may be off."""
HEIGHT_ERROR, PALETTE_ERROR = 0.2, 0.03
"""Of the logarithm of its height, and of its palette's likeness."""
MAX_HEIGHT_COST, MAX_PALETTE_COST = 3, 10
"""People sit down, and step into the shade."""
ALIKE_IN_PLACE, ALIKE_ELSEWHERE, ALIKE_AFTER_LOSS = 0.45, 0.7, 0.78
"""How alike the palettes must be: for a box where its track is expected, for one that is not, and for a track that was
lost. That is strictest, since re-identification can mend a false split but not a false merge."""
TENTATIVE_COST = 4
"""A second box on a thing must not take it from its track."""
SHIFT_SECONDS = 30.0
"""People shift as they stand, so after a gap this short their place and colours will do."""
MAX_COST = 14
"""Costs are capped, so that two poor matches are not preferred to one good match and none."""


def associate(
    statuses: Mapping[Track, RestStatus], candidates: Sequence[Candidate], thumbnail: Thumbnail, foreground: Foreground
) -> dict[Track, int]:
    """For each track that is found, the index of its candidate."""
    matches: dict[Track, int] = {}
    for sure in (True, False):
        tracks = [track for track in statuses if track not in matches]
        columns = [n for n, one in enumerate(candidates) if sure == _is_sure(one)]
        costs = np.array(
            [[_cost(t, candidates[n], statuses[t], thumbnail, foreground) for n in columns] for t in tracks]
        )
        costs = costs.reshape(len(tracks), len(columns))
        capped = np.where(costs < inf, np.minimum(costs, MAX_COST - 1 + costs / 100), MAX_COST)
        for row, column in zip(*linear_sum_assignment(capped), strict=True):
            if costs[row, column] < inf:
                matches[tracks[row]] = columns[column]
    return matches


def _is_sure(candidate: Candidate) -> bool:
    return candidate.distinct and candidate.score >= FIRST_SCORE


def _cost(
    track: Track, candidate: Candidate, status: RestStatus, thumbnail: Thumbnail, foreground: Foreground
) -> float:
    """A negative log-likelihood, or infinity for a pair that can't be one thing."""
    time, box = thumbnail.time, candidate.box
    if status == "recognised" and iou(box, track.box) > IN_PLACE_IOU:
        return -iou(box, track.box)
    may_have_shifted = track.label == "person" and time - track.end <= SHIFT_SECONDS
    if track.interrupted and track.at_rest and status != "recognised" and not may_have_shifted:
        return inf
    # A detection ends at the frame's border, where a box that is followed goes on.
    last, expected = grown(track.box, 0), track.expected(time)
    expected = grown(expected, 0) if share_inside(expected, WHOLE.region) > 0 else expected
    fit = max(iou(box, expected), iou(box, last))
    if fit < _least_fit(track, candidate, status, foreground):
        return inf
    # It kept its course, or else stopped, which is the less likely the faster it went.
    stopped = dist(centre(box), centre(last)) + dist(centre(expected), centre(last)) / 2
    distance = min(dist(centre(box), centre(expected)), stopped) / max(side(track.box), side(box))
    if track.speed > FAST and _is_behind(box, track):
        return inf
    error = _standard_error(track, time)
    at_edge = edges_touched(track.box) or edges_touched(box)
    if distance > MAX_ERRORS * error or abs(log(side(box) / side(track.box))) > log(3.5 if at_edge else 2):
        return inf
    alike = float(track.recent_palette @ candidate.colouring.palette)
    needed = ALIKE_IN_PLACE if fit > 0.2 and (at_edge or track.alone_at == track.thumbnail.time) else ALIKE_ELSEWHERE
    # Colours in two lights can't be compared, so then the place alone decides.
    relit = fit > 0.2 and not track.interrupted and thumbnail.relit(track.thumbnail)
    if alike < (needed if track.present and not track.interrupted else ALIKE_AFTER_LOSS) and not relit:
        return inf
    growth = log((box.bottom - box.top) / (track.box.bottom - track.box.top)) / (HEIGHT_ERROR * (1 + 2 * bool(at_edge)))
    doubts = (candidate.label not in track.votes) + (not track.present) + TENTATIVE_COST * (not track.confirmed)
    place = (distance / error) ** 2 / 2 + log(error / PLACE_ERROR)
    colours = 0 if relit else min((1 - alike) / PALETTE_ERROR, MAX_PALETTE_COST)
    return place + min(growth**2 / 2, MAX_HEIGHT_COST) + colours + doubts


def _least_fit(track: Track, candidate: Candidate, status: RestStatus, foreground: Foreground) -> float:
    """The IoU that a pair needs."""
    is_bare = foreground.fixed and candidate.foreground < BARE_SHARE
    if is_bare and track.stands_out(foreground):
        return inf
    # Detectors mix up the kinds of objects from one frame to the next, but seldom an object and a person.
    if (candidate.label == "person") != (track.label == "person"):
        return 0.6
    # Scenery does not jump.
    if not track.stirred and (is_bare or track.inert):
        return 0.5
    if is_bare or (status != "changed" and track.fixed) or (track.fixed and not track.present):
        return 0.3
    is_plain = candidate.distinct and candidate.score >= ELSEWHERE_SCORE
    return 0.0 if candidate.label in track.votes and (is_plain or not track.confirmed) else 0.3


def _standard_error(track: Track, time: float) -> float:
    unknown = (COURSE_ERROR + SPEED_ERROR * track.speed) * (time - track.end)
    if track.hits == 1:
        unknown = FIRST_SPEED * (time - track.start)
    return min(PLACE_ERROR + unknown + MIXED_ERROR * (time - track.alone_at), MAX_ERROR)


def _is_behind(box: Box, track: Track) -> bool:
    """What is fast does not turn back at once: that is the next in its lane."""
    step = np.subtract(centre(box), centre(track.latest.box))
    return float(step @ track.velocity) < 0
