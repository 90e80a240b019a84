"""The edges and states that tracks give: appears, starts to move, is gone, enters a zone, crosses a line, near."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from math import ceil, hypot
from typing import Any, Literal

from framelore.config.streams import StreamSettings
from framelore.ingest.types.crossings import crossings
from framelore.ingest.types.geometry import zone_stays
from framelore.ingest.types.observations import Sighting, record_id
from framelore.memory.graph.mentions import type_of
from framelore.memory.graph.text_facts import GraphRecord, untracked_entity
from framelore.memory.types.records import Edge, Entity, State
from framelore.memory.views.appearances import Appearance
from framelore.memory.views.excerpt import is_active
from framelore.models.skills import Box

NEAR_GAP = 0.25
"""The gap between two boxes, in units of the smaller one's longer side, within which they are near."""
MIN_NEAR_SECONDS = 2
"""Less makes an edge of every passing."""
BLOCK_SECONDS = 60
"""Nearness is worked out a minute at a time, so that a long stay costs no more than a short one."""


def tracked_facts(
    in_window: Sequence[Appearance], settings: StreamSettings, since: float, until: float
) -> Iterator[GraphRecord]:
    """Those that changed from `since` on. The sightings must be as of `until`."""
    for appearance in (one for one in in_window if not one.sighting.scenery):
        sighting, node = appearance.sighting, _node(appearance)
        facts: list[GraphRecord] = []
        # Scenery that went while nobody watched was not seen to move.
        if (onset := sighting.onset) >= since and (sighting.arrived or onset < sighting.end):
            relation, wording = ("appear", "appears") if sighting.arrived else ("move", "starts to move")
            facts += [_edge("action", relation, wording, [appearance], onset, onset)]
            facts += [_state(appearance, "in view", onset)]
        if not sighting.present:
            facts += [_edge("action", "be gone", "is gone", [appearance], sighting.end, sighting.end)]
            facts += [_state(appearance, "gone", sighting.end)]
        for name, polygon in settings.zones.items():
            for start, end in zone_stays(sighting, polygon):
                if end >= since and sighting.arrives_at(start):
                    zone = untracked_entity(sighting.stream, name, "place", start, end)
                    edge = _edge("spatial", "enter", f"enters {name}", [appearance], start, end)
                    facts += [zone, replace(edge, id=f"{edge.id}-{name}", object=zone.id)]
        facts += _crossed(appearance, settings, since)
        yield from facts if node.tracked or not facts else [node, *facts]
    first = max(since, min((appearance.sighting.start for appearance in in_window), default=until))
    for block in range(int(first // BLOCK_SECONDS), ceil(until / BLOCK_SECONDS)):
        yield from _nearness(in_window, block * BLOCK_SECONDS, min(until, (block + 1) * BLOCK_SECONDS))


def _crossed(appearance: Appearance, settings: StreamSettings, since: float) -> Iterator[GraphRecord]:
    """Lines, and moves between zones. The edge that enters a zone lasts until it is left."""
    for crossing in crossings(appearance.sighting, settings.lines, settings.zones):
        way, time = crossing.way, crossing.time
        if (name := way.line or way.to) and crossing.known_at >= since:
            relation = "cross" if way.line else "go to"
            wording = f"crosses {name} ({way.direction})" if way.line else f"goes from {way.zone} to {name}"
            place = untracked_entity(appearance.sighting.stream, name, "place", time, time)
            edge = _edge("spatial", relation, wording, [appearance], time, time, crossing.known_at - time)
            yield from (place, replace(edge, id="-".join([edge.id, *filter(None, way)]), object=place.id))


def _nearness(in_window: Sequence[Appearance], start: int, end: float) -> Iterator[Edge]:
    """Each visitor is linked to its nearest neighbour only, so that a crowd's edges grow with it, not as its square."""
    in_window = [a for a in in_window if a.sighting.path and a.sighting.start < end and a.sighting.end >= start]
    pairs: dict[tuple[int, int], set[int]] = {}
    for second in range(start, ceil(end)):
        here = {i: a.sighting for i, a in enumerate(in_window) if _counts_at(a.sighting, second)}
        boxes = {i: box_at(sighting, second) for i, sighting in here.items()}
        for i, sighting in here.items():
            gap, other = min(((_gap(boxes[i], box), j) for j, box in boxes.items() if j != i), default=(1, i))
            if gap <= NEAR_GAP and _active_between(sighting, start, second):
                pairs.setdefault((other, i) if (other, i) in pairs else (i, other), set()).add(second)
    for (i, j), seconds in pairs.items():
        for _, run in groupby(enumerate(sorted(seconds)), lambda pair: pair[1] - pair[0]):
            times = [second for _, second in run]
            if times[-1] - times[0] >= MIN_NEAR_SECONDS:
                yield _edge(
                    "spatial", "near", "is near", [in_window[i], in_window[j]], times[0], times[-1], MIN_NEAR_SECONDS
                )


def _counts_at(sighting: Sighting, time: float) -> bool:
    """One can stand near a parked car, but a still figure is nobody until it stirs."""
    return (sighting.onset if sighting.label == "person" else sighting.start) <= time <= sighting.end


def _active_between(sighting: Sighting, start: float, end: float) -> bool:
    path = sighting.path[_point_at(sighting, start) : _point_at(sighting, end) + 1]
    return is_active(replace(sighting, path=path))


def _point_at(sighting: Sighting, time: float) -> int:
    return max(0, bisect_right(sighting.path, time, key=lambda point: point.time) - 1)


def box_at(sighting: Sighting, time: float) -> Box:
    return sighting.path[_point_at(sighting, time)].box


def _gap(a: Box, b: Box) -> float:
    apart = hypot(max(0, a.left - b.right, b.left - a.right), max(0, a.top - b.bottom, b.top - a.bottom))
    return apart / max(1e-6, min(max(box.right - box.left, box.bottom - box.top) for box in (a, b)))


def _node(appearance: Appearance) -> Entity:
    """A thing with no stable name is the node of its label."""
    sighting = appearance.sighting
    node = untracked_entity(sighting.stream, sighting.label, type_of(sighting.label), sighting.start, sighting.end)
    return appearance.entity or replace(node, sources=(sighting.id,))


def _edge(
    family: Literal["spatial", "action"],
    relation: str,
    wording: str,
    parties: Sequence[Appearance],
    start: float,
    end: float,
    delay: float = 0,
) -> Edge:
    subject, *others = map(_node, parties)
    return Edge(
        **_fields(Edge, relation, parties, start),
        end=end,
        known_at=start + delay,
        text=" ".join([subject.name, wording, *(other.name for other in others)]),
        family=family,
        subject=subject.id,
        relation=relation,
        object=others[0].id if others else None,
    )


def _state(appearance: Appearance, state: str, time: float) -> State:
    node = _node(appearance)
    fields = _fields(State, state, [appearance], time)
    return State(**fields, end=time, known_at=time, text=f"{node.name} is {state}", entity=node.id, state=state)


def _fields(kind: type[Edge | State], what: str, parties: Sequence[Appearance], start: float) -> dict[str, Any]:
    """The sources are the sightings, the subject's first, by which a reader follows later merges and splits."""
    stream, sources = parties[0].sighting.stream, tuple(party.sighting.id for party in parties)
    mark = "-".join([what.split()[-1], *("-".join(source.split(".")[2:]) for source in sources)])
    key = record_id(kind, stream, start, mark)
    return {"id": key, "stream": stream, "start": start, "sources": sources, "origin": "track"}
