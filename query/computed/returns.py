"""Who may have come back unrecognised. That two visits were not matched is no proof of two people."""

import asyncio
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import product
from operator import attrgetter

from framelore.ingest.types.geometry import edges_touched
from framelore.ingest.types.observations import Sighting
from framelore.memory.identity.gallery import RETURN_SECONDS, may_continue, overlap_in_time
from framelore.query.computed.absence import CannotTell
from framelore.query.tools.visits import Visit, cite
from framelore.query.types.context import QueryContext

Pair = tuple[Visit, Visit]


async def possible_returns(context: QueryContext, visits: Sequence[Visit], of: Collection[str] = ()) -> list[Pair]:
    """Earlier and later visits of two individuals that may be one, each individual at most once on either side.

    With `of`, only where the earlier is by one of those individuals.
    """
    pairs = await asyncio.to_thread(_in_quick_succession, visits, of)
    stored = await context.store.get(Sighting, {visit.sighting.id for pair in pairs for visit in pair})
    whole = {one.id: one.as_of(context.window.at) or one for one in stored}
    return await asyncio.to_thread(_alike, pairs, whole, visits)


async def doubt(context: QueryContext, pairs: Sequence[Pair], lead: str = "") -> CannotTell:
    when = context.tell_starts([came for _, came in pairs])
    reason = f"{lead}I can't tell whether whoever came {when} had been there just before"
    return CannotTell(reason, await cite(context, [visit for pair in pairs for visit in pair]), final=True)


def _in_quick_succession(visits: Sequence[Visit], of: Collection[str]) -> list[Pair]:
    start = attrgetter("sighting.start")
    people, pairs = sorted((visit for visit in visits if visit.sighting.label == "person"), key=start), list[Pair]()
    for went in (visit for visit in people if not of or visit.individual in of):
        first, last = (bisect_right(people, went.sighting.end + wait, key=start) for wait in (0, RETURN_SECONDS))
        pairs += [(went, came) for came in people[first:last] if came.stream == went.stream and _is_open(went, came)]
    return pairs


def _is_open(a: Visit, b: Visit) -> bool:
    """Not where a user has told them apart, by naming both or by splitting one off."""
    known = [visit.entity for visit in (a, b) if visit.entity]
    is_split = any(one.made_by == "user" and not one.taught_name for one in known)
    return a.individual != b.individual and not is_split and sum(bool(one.taught_name) for one in known) < 2


def _alike(pairs: Sequence[Pair], whole: dict[str, Sighting], visits: Sequence[Visit]) -> list[Pair]:
    seen = defaultdict(list)
    for visit in visits:
        seen[visit.individual].append(visit.sighting)
    found, gone, come = list[Pair](), set[str](), set[str]()
    for went, came in pairs:
        earlier, later = whole.get(went.sighting.id), whole.get(came.sighting.id)
        is_free = went.individual not in gone and came.individual not in come
        met = (overlap_in_time(*two) for two in product(seen[went.individual], seen[came.individual]))
        if is_free and earlier and later and _may_be_one(earlier, later) and not any(met):
            found.append((went, came))
            gone.add(went.individual)
            come.add(came.individual)
    return found


def _may_be_one(earlier: Sighting, later: Sighting) -> bool:
    """Who goes out over a border comes back over it, and who is lost in plain view is found there."""
    if not may_continue(earlier, later):
        return False
    return bool(edges_touched(earlier.path[-1].box)) == bool(edges_touched(later.path[0].box))
