from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from framelore.config.retention import DAY_SECONDS, ClipSettings
from framelore.config.streams import StreamSettings
from framelore.ingest.footage import Footage
from framelore.ingest.pins import Pins
from framelore.ingest.shelf import Worth
from framelore.ingest.stretches import Stretches


def stocked(folder, *streams):
    """Ten segments of 10 s and 100 bytes each."""
    for stream in streams:
        (folder / stream).mkdir()
        for number in range(10):
            (folder / stream / f"{number * 10_000}-{(number + 1) * 10_000}.ts").write_bytes(bytes(100))
    return reopened(folder)


def reopened(folder):
    return Footage(folder, lambda _: StreamSettings())


def held(shelf):
    numbers = sorted(int(path.name.partition("-")[0]) // 10_000 for path in shelf.folder.glob("*.ts"))
    assert shelf.size == 100 * len(numbers)
    return numbers


def test_idle_video_goes_first_and_pinned_video_last(tmp_path):
    shelf = stocked(tmp_path, "door").shelf("door")
    shelf.repin(lambda _: Pins(alerts=Stretches([(12, 15)]), users=Stretches([(1, 2)])))
    shelf.mark_idle(Stretches([(0, 20), (55, 80)]))

    shelf.trim(ClipSettings(max_bytes=800), 100)
    assert held(shelf) == [0, 1, 2, 3, 4, 5, 8, 9]
    shelf.trim(ClipSettings(max_bytes=400), 100)
    assert held(shelf) == [0, 1, 8, 9]
    # Pins may hold only half of the bytes.
    shelf.trim(ClipSettings(max_bytes=300), 100)
    assert held(shelf) == [0, 8, 9]


def test_pins_outlast_the_hours_and_a_restart_until_they_are_taken_off(tmp_path):
    stocked(tmp_path, "door").shelf("door").repin(lambda _: Pins(Stretches([(45, 55)]), Stretches([(70, 80)])))
    shelf = reopened(tmp_path).shelf("door")

    shelf.trim(ClipSettings(), 2 * DAY_SECONDS)
    assert held(shelf) == [4, 5, 7]
    shelf.trim(ClipSettings(), 31 * DAY_SECONDS)
    shelf.drop_spent_pins(31 * DAY_SECONDS)
    assert held(shelf) == [7] and shelf.pins == Pins(users=Stretches([(70, 80)]))
    shelf.repin(lambda pins: replace(pins, users=Stretches()))
    shelf.trim(ClipSettings(), 31 * DAY_SECONDS)
    assert not list(shelf.folder.iterdir())


def test_streams_shed_their_oldest_in_turn(tmp_path):
    footage = stocked(tmp_path, "door", "yard")
    assert footage.shed(350, Worth.ACTIVE, before=100) == 400
    assert held(footage.shelf("door")) == held(footage.shelf("yard")) == list(range(2, 10))
    footage.shed(10_000, Worth.ACTIVE, before=85)
    assert held(footage.shelf("door")) == [8, 9]


SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 8)).map(lambda pair: (pair[0], sum(pair))), max_size=5)


@given(SPANS, SPANS)
def test_stretches_add_and_subtract_as_sets_do(first, second):
    def seconds(spans):
        return {second for start, end in spans for second in range(start, end)}

    one, other = Stretches(first), Stretches(second)
    assert seconds(one | other) == seconds(first) | seconds(second)
    assert seconds(one - other) == seconds(first) - seconds(second)
    assert seconds(one & other) == seconds(first) & seconds(second)
    for span in second:
        assert one.touches(*span) == bool(seconds([span]) & seconds(first))
        assert one.holds(*span) == (seconds([span]) <= seconds(first))
