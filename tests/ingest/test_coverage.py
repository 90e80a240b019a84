"""Properties of coverage, and of reading as of a time. tests/ingest/sources/test_clock.py has those of a live source's
clock."""

from itertools import accumulate, pairwise

from hypothesis import given
from hypothesis import strategies as st

from framelore.ingest.coverage import MAX_INTERVAL_SECONDS, REPORT_EVERY_SECONDS, CoverageLog
from framelore.ingest.types.observations import Coverage, PathPoint, Sighting, Utterance
from framelore.memory.types.records import Episode, Link, Scene
from framelore.models.skills import Box, Word

LONGEST = 3000
LENGTH = st.integers(1, 4) | st.integers(1, LONGEST)
NOTES = st.lists(st.tuples(st.sampled_from([0, 0, 0, 7]), LENGTH, st.sampled_from([None, None, "shed", "offline"])))
TIME = st.integers(-1, 60)


@given(NOTES)
def test_stored_coverage_says_of_each_moment_what_was_noted_and_is_never_stale(notes):
    log, stored, noted, now = CoverageLog("door", "sight", live=True), {}, [], 0
    for skipped, length, gap in notes:
        start, now = now + skipped, now + skipped + length
        noted.append((start, now, gap))
        stored |= {record.id: record for record in log.note(start, now, gap)}
        assert now - max(record.end for record in stored.values()) <= REPORT_EVERY_SECONDS
    stored |= {record.id: record for record in log.close()}
    stretches = sorted(stored.values(), key=lambda record: record.start)

    assert all(earlier.end <= later.start for earlier, later in pairwise(stretches))
    assert sum(one.end - one.start for one in stretches) == sum(end - start for start, end, _ in noted)
    assert all(one.end - one.start < MAX_INTERVAL_SECONDS + LONGEST for one in stretches)
    for start, end, gap in noted:
        assert [one.gap for one in stretches if one.start <= start and end <= one.end] == [gap]


@st.composite
def records(draw):
    """Of each kind that is cut in a way of its own."""
    times = list(accumulate(draw(st.lists(st.integers(1, 5), min_size=2, max_size=8))))
    common = {"id": "a", "stream": "door", "start": times[0], "end": times[-1]}
    words = tuple(Word(f" w{end}", start, end) for start, end in pairwise(times))
    path = tuple(PathPoint(time, Box(0, 0, 1, 1)) for time in times[:-1])
    known, linked, narrated = accumulate(draw(st.tuples(*[st.integers(0, 5)] * 3)))
    derived = common | {"known_at": times[-1] + known}
    link = Link(episode="b", kind="caused_by", known_at=times[-1] + linked)
    return [
        Coverage(**common, sense="sight"),
        Utterance(**common, words=words, text="".join(word.text for word in words).strip(), language="en"),
        Sighting(**common, label="cat", score=1, path=path),
        Scene(**derived, key_frames=()),
        Episode(**derived, title="A", role="conflict", links=(link,), narrated_at=times[-1] + narrated),
    ]


def times_in(record):
    links = [link.known_at for link in getattr(record, "links", ())]
    path = [point.time for point in getattr(record, "path", ())]
    spoken = [int(word[1:]) for word in record.text.split()]
    role = [record.narrated_at] if getattr(record, "role", "") else []
    return [record.start, record.end, getattr(record, "known_at", 0), *links, *path, *spoken, *role]


@given(records(), TIME, TIME)
def test_a_cut_tells_nothing_of_later_and_is_the_same_however_it_is_reached(records, one, other):
    early, late = sorted((one, other))
    for record in records:
        cut, later_cut = record.as_of(early), record.as_of(late)
        assert cut is None or (max(times_in(cut)) <= early and (cut.id, cut.start) == (record.id, record.start))
        assert (later_cut and later_cut.as_of(early)) == cut
        assert record.as_of(max(times_in(record))) == record
