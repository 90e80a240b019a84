"""Who may have come back unrecognised. That two visits were not matched is no proof of two people."""

from collections.abc import Sequence
from itertools import combinations

from framelore.ingest.types.observations import Sighting
from framelore.memory.identity.gallery import may_continue, overlap_in_time
from framelore.query.computed.absence import CannotTell
from framelore.query.tools.visits import Visit, cite
from framelore.query.types.context import QueryContext

MAX_COMPARED = 200
"""Visits. Of more, the number of people is only ever given as an estimate."""

Pair = tuple[Visit, Visit]


async def possible_returns(context: QueryContext, visits: Sequence[Visit]) -> list[Pair]:
    """Earlier and later visits of two individuals that may be one. Each visit is at most once the one or the other."""
    people = sorted((visit for visit in visits if visit.sighting.label == "person"), key=lambda visit: visit.start)
    pairs = [(a, b) for a, b in combinations(people[-MAX_COMPARED:], 2) if a.stream == b.stream]
    apart = {frozenset((a.individual, b.individual)) for a, b in pairs if overlap_in_time(a.sighting, b.sighting)}
    pairs = [(a, b) for a, b in pairs if _is_open(a, b) and frozenset((a.individual, b.individual)) not in apart]
    stored = await context.store.get(Sighting, {visit.sighting.id for pair in pairs for visit in pair})
    whole = {one.id: one.as_of(context.window.at) or one for one in stored}
    found: list[Pair] = []
    for went, came in pairs:
        earlier, later = whole.get(went.sighting.id), whole.get(came.sighting.id)
        is_free = all(went.individual != a.individual and came.individual != b.individual for a, b in found)
        if earlier and later and may_continue(earlier, later) and is_free:
            found.append((went, came))
    return found


async def doubt(context: QueryContext, pairs: Sequence[Pair], lead: str = "") -> CannotTell:
    when = context.tell_starts([came for _, came in pairs])
    reason = f"{lead}I can't tell whether whoever came {when} had been there just before"
    return CannotTell(reason, await cite(context, [visit for pair in pairs for visit in pair]), final=True)


def _is_open(a: Visit, b: Visit) -> bool:
    """Not where a user has told them apart, by naming both or by splitting one off."""
    known = [visit.entity for visit in (a, b) if visit.entity]
    is_split = any(one.made_by == "user" and not one.taught_name for one in known)
    return a.individual != b.individual and not is_split and sum(bool(one.taught_name) for one in known) < 2
