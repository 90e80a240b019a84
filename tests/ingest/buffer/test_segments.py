from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from framelore.config.retention import DAY_SECONDS, ClipSettings
from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.buffer.pins import Pins
from framelore.ingest.buffer.segments import EvictionRank
from framelore.ingest.types.intervals import IntervalSet


def stocked(folder, *streams):
    """Ten segments of 10 s and 100 bytes each."""
    for stream in streams:
        (folder / stream).mkdir()
        for number in range(10):
            (folder / stream / f"{number * 10_000}-{(number + 1) * 10_000}.ts").write_bytes(bytes(100))
    return reopened(folder)


def reopened(folder):
    return Footage(folder, lambda _: StreamSettings())


def held(segment_index):
    numbers = sorted(int(path.name.partition("-")[0]) // 10_000 for path in segment_index.folder.glob("*.ts"))
    assert segment_index.size == 100 * len(numbers)
    return numbers


def limits_on(day):
    return tuple(day * DAY_SECONDS - age for age in ClipSettings().ages)


def test_idle_video_goes_first_and_pinned_video_last(tmp_path):
    segment_index = stocked(tmp_path, "door").segment_index("door")
    segment_index.repin(lambda _: Pins(alerts=IntervalSet([(12, 15)]), users=IntervalSet([(1, 2)])))
    segment_index.mark_idle(IntervalSet([(0, 20), (55, 80)]))

    segment_index.trim(800)
    assert held(segment_index) == [0, 1, 2, 3, 4, 5, 8, 9]
    segment_index.trim(400)
    assert held(segment_index) == [0, 1, 8, 9]
    # Pins may hold only half of the bytes.
    segment_index.trim(300)
    assert held(segment_index) == [0, 8, 9]


def test_pins_outlast_the_hours_and_a_restart_until_they_are_taken_off(tmp_path):
    stocked(tmp_path, "door").segment_index("door").repin(
        lambda _: Pins(IntervalSet([(45, 55)]), IntervalSet([(70, 80)]))
    )
    segment_index = reopened(tmp_path).segment_index("door")

    segment_index.expire(limits_on(day=2))
    assert held(segment_index) == [4, 5, 7]
    segment_index.expire(limits_on(day=31))
    segment_index.drop_spent_pins(31 * DAY_SECONDS)
    assert held(segment_index) == [7] and segment_index.pins == Pins(users=IntervalSet([(70, 80)]))
    segment_index.repin(lambda pins: replace(pins, users=IntervalSet()))
    segment_index.expire(limits_on(day=31))
    assert not list(segment_index.folder.iterdir())


def test_what_a_user_pinned_outlasts_a_lowered_bound_and_leaves_room_to_record(tmp_path):
    segment_index = stocked(tmp_path, "door").segment_index("door")
    picked = segment_index.oldest(EvictionRank.ACTIVE)
    segment_index.repin(lambda _: Pins(users=IntervalSet([(0, 60)])))
    segment_index.evict(picked)
    segment_index.trim(200)
    assert held(segment_index) == [0, 1, 2, 3, 4, 5, 9]


def test_where_the_pins_are_damaged_all_that_was_held_is_pinned(tmp_path):
    stocked(tmp_path, "door")
    (tmp_path / "door" / "pins.json").write_text('{"alerts": [], "us')
    reopened(tmp_path)
    (tmp_path / "door" / "100000-110000.ts").write_bytes(bytes(100))
    segment_index = reopened(tmp_path).segment_index("door")
    segment_index.expire(limits_on(day=400))
    assert held(segment_index) == list(range(10))


def test_a_pin_reaches_only_as_far_as_its_video_is_there(tmp_path):
    segment_index = stocked(tmp_path, "door").segment_index("door")
    segment_index.repin(
        lambda _: Pins(alerts=IntervalSet([(42, 45), (95, 120)]), users=IntervalSet([(5, 28), (61, 65)]))
    )
    segment_index.expire((55, 55))
    for name in ("10000-20000.ts", "60000-70000.ts"):
        (segment_index.folder / name).unlink()
    users = IntervalSet([(5, 10), (20, 28)])
    assert segment_index.held_pins() == Pins(IntervalSet([(95, 100)]), users)
    segment_index.drop_spent_pins(100)
    assert reopened(tmp_path).segment_index("door").pins == Pins(IntervalSet([(95, 120)]), users)


def test_the_oldest_video_of_all_streams_is_evicted_first(tmp_path):
    footage = stocked(tmp_path, "door", "yard")
    assert footage.evict(350, EvictionRank.ACTIVE, before=100) == 400
    assert held(footage.segment_index("door")) == held(footage.segment_index("yard")) == list(range(2, 10))
    footage.evict(10_000, EvictionRank.ACTIVE, before=85)
    assert held(footage.segment_index("door")) == [8, 9]


SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 8)).map(lambda pair: (pair[0], sum(pair))), max_size=5)


@given(SPANS, SPANS)
def test_intervals_add_and_subtract_as_sets_do(first, second):
    def seconds(spans):
        return {second for start, end in spans for second in range(start, end)}

    one, other = IntervalSet(first), IntervalSet(second)
    assert seconds(one | other) == seconds(first) | seconds(second)
    assert seconds(one - other) == seconds(first) - seconds(second)
    assert seconds(one & other) == seconds(first) & seconds(second)
    for span in second:
        assert one.touches(*span) == bool(seconds([span]) & seconds(first))
        assert one.holds(*span) == (seconds([span]) <= seconds(first))
