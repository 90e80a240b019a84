from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from framelore.memory.states.history import ZoneState
from framelore.memory.states.smoothing import StateSmoother, interval_id, splice

NAMES = {"o": "open", "c": "closed", "?": "unknown"}


def stored(looks, intervals=()):
    """One look a second. A space is a second that was not seen."""
    smoother = StateSmoother()
    for time, look in enumerate(looks):
        for interval in smoother.look(time, NAMES[look]) if look != " " else ():
            fields = {key: getattr(interval, key) for key in ("state", "start", "end", "known_at")}
            new = ZoneState(id=interval_id("cam", "gate", interval.start), stream="cam", zone="gate", **fields)
            intervals = splice(intervals, new)
    return list(intervals)


def told(looks):
    return [(held.state, held.start, held.end) for held in stored(looks)]


def test_a_change_starts_at_its_first_look_and_is_known_at_its_third():
    assert told("cccc?oooo") == [("closed", 0, 5), ("open", 5, 8)]
    assert stored("cccc?oooo")[1].known_at == 7


def test_a_passer_by_or_a_flicker_is_no_change():
    assert told("cccooccc????ccoc") == [("closed", 0, 15)]


def test_a_zone_like_no_example_or_wavering_for_long_is_unknown():
    assert told("ccc????????ccc") == [("closed", 0, 3), ("unknown", 3, 11), ("closed", 11, 13)]
    assert told("ccco?o?o?o?") == [("closed", 0, 3), ("unknown", 3, 10)]


def test_a_gap_is_no_state():
    assert told("cccc    cccc") == [("closed", 0, 3), ("closed", 8, 11)]


LOOKS = st.lists(st.tuples(st.sampled_from("oc? "), st.integers(1, 8))).map(
    lambda runs: "".join(a * n for a, n in runs)
)


@given(LOOKS, LOOKS)
def test_a_second_pass_outranks_the_first_and_leaves_no_overlap(first, second):
    both = stored(second, stored(first))
    assert len({held.id for held in both}) == len(both)
    assert all(one.end <= following.start for one, following in pairwise(both))
    for held in stored(second):
        assert any(one.state == held.state and one.start <= held.start and held.end <= one.end for one in both)
