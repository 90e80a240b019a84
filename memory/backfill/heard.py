"""A gap cuts sentences in two, and words too. So those at its edges are heard again with it, and replaced."""

from framelore.ingest.backfill import Found
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import Record, Turn, Utterance, retraction
from framelore.memory.backfill.gaps import spans_of
from framelore.memory.retention.rebuild import LONGEST_UTTERANCE_SECONDS
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window

CUT_SECONDS = 1.0
"""Speech that comes this near to a gap may have gone on in it."""
ROOM_SECONDS = 0.3
"""Heard before the first word and after the last, since their times are no surer than this."""


async def with_cut_speech(store: Store, stream: str, stretch: TimeRange, held: IntervalSet) -> TimeRange:
    """The stretch, with the speech that it cuts as far as the clip buffer holds all of that."""
    start, end = stretch
    speech = await _recognised(
        store, Window((stream,), start - LONGEST_UTTERANCE_SECONDS, end + LONGEST_UTTERANCE_SECONDS)
    )
    cut = [one for one in speech if start - CUT_SECONDS <= one.end and one.start <= end + CUT_SECONDS]
    spans = ((min(one.start, start), max(one.end, end)) for one in cut)
    [(first, last)] = IntervalSet([stretch, *(span for span in spans if held.holds(*span))])
    # A turn may have begun with an earlier sentence, or in the middle of none.
    words = [one for one in speech if isinstance(one, Utterance)]
    before = max((one.end for one in words if _middle(one) < first), default=0)
    after = min((one.start for one in words if _middle(one) > last), default=last + ROOM_SECONDS)
    roomy = min(first, max(first - ROOM_SECONDS, before)), max(last, min(last + ROOM_SECONDS, after))
    return next((span for span in IntervalSet([roomy]) & held if span[0] <= start and end <= span[1]), stretch)


async def fit_in_heard(store: Store, stream: str, found: Found, played: TimeRange) -> list[Record]:
    """What was stored stays wherever nothing was made out this time."""
    fresh = {kind: spans_of(found.all(kind)) for kind in (Utterance, Turn)}
    replaced = [
        one
        for one in await _recognised(store, Window((stream,), *played))
        if played[0] <= _middle(one) <= played[1] and fresh[type(one)].touches(one.start, one.end)
    ]
    gone = [retraction(one) for one in replaced if one.id not in found.records]
    return [*gone, *found.all(Utterance), *found.all(Turn)]


async def _recognised(store: Store, window: Window) -> list[Utterance | Turn]:
    utterances = await store.skim(Utterance, window, without=("vector", "words"))
    turns = await store.skim(Turn, window, without=("voice",))
    return [*(one for one in utterances if one.source == "speech" and one.final), *turns]


def _middle(one: Record) -> float:
    return (one.start + one.end) / 2
