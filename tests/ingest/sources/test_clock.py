from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from framelore.ingest.sources.clock import SourceClock, Stamp

NOW = 1_800_000_000.0


def placed(clock, stamps, settling=3):
    clock.connect(stamps[:settling])
    return [clock.place(stamp) for stamp in stamps]


def steady(count, first=0.0, arrival=NOW, step=0.1, track=0):
    return [Stamp(track, first + n * step, first + n * step, arrival + n * 0.1) for n in range(count)]


def test_packets_that_waited_while_connecting_are_placed_in_the_past():
    burst = [Stamp(0, 77 + n, 77 + n, NOW) for n in range(3)]
    assert [times.shown - NOW for times in placed(SourceClock(0), burst)] == pytest.approx([-2, -1, 0])


def test_a_first_packet_without_a_stamp_goes_just_before_the_next():
    first, second, *_ = placed(SourceClock(0), [Stamp(0, None, None, NOW), *steady(3)])
    assert 0 < second.shown - first.shown < 0.1


def test_a_source_with_no_stamps_follows_the_clock():
    times = placed(SourceClock(0), [Stamp(0, None, None, NOW + n) for n in range(5)])
    assert [time.shown - NOW for time in times] == pytest.approx(range(5), abs=0.01)


def test_reordered_frames_keep_their_times():
    order = [(0, None), (0.3, None), (0.1, 0), (0.2, 0.1), (0.6, 0.2), (0.4, 0.3)]
    times = placed(SourceClock(0), [Stamp(0, *pair, NOW + n * 0.1) for n, pair in enumerate(order)])
    assert [time.shown - times[0].shown for time in times] == pytest.approx([shown for shown, _ in order], abs=0.005)


@pytest.mark.parametrize("jump", [-47_000, -3, 5, 47_000])
def test_after_a_jump_time_goes_on_by_the_clock_with_the_tracks_in_step(jump):
    def both(first, arrival):
        pairs = zip(steady(20, first, arrival), steady(20, first, arrival + 0.05, track=1), strict=True)
        return [stamp for pair in pairs for stamp in pair]

    times = placed(SourceClock(0), both(0, NOW) + both(2 + jump, NOW + 2))
    assert [time.shown - NOW for time in times[::2]] == pytest.approx([n / 10 for n in range(40)], abs=0.01)
    assert times[-1].shown == times[-2].shown


def test_a_network_hiccup_moves_nothing():
    stamps = [
        stamp._replace(arrival=max(stamp.arrival, NOW + 4)) if stamp.shown > 1 else stamp for stamp in steady(300)
    ]
    assert [time.shown - NOW for time in placed(SourceClock(0), stamps)] == pytest.approx([n / 10 for n in range(300)])


@pytest.mark.parametrize("rate", [0.99, 1.01])
def test_a_camera_with_a_wrong_clock_stays_near_ours(rate):
    stamps = steady(36_000, step=0.1 * rate)
    assert abs(placed(SourceClock(0), stamps)[-1].shown - stamps[-1].arrival) < 2


def test_time_catches_up_with_a_clock_that_was_set_forward():
    stamps = steady(50) + steady(300, first=5, arrival=NOW + 3600)
    assert placed(SourceClock(0), stamps)[-1].shown == pytest.approx(stamps[-1].arrival, abs=0.5)


def test_stamps_that_stand_still_follow_the_clock():
    stamps = steady(20) + steady(80, first=2, arrival=NOW + 2, step=0)
    assert placed(SourceClock(0), stamps)[-1].shown == pytest.approx(stamps[-1].arrival, abs=0.6)


def test_unstamped_packets_that_come_in_bunches_do_not_run_ahead():
    stamps = [Stamp(0, None, None, NOW + n // 10 / 5) for n in range(30_000)]
    assert placed(SourceClock(0), stamps)[-1].shown == pytest.approx(stamps[-1].arrival, abs=0.1)


@pytest.mark.parametrize("rate", [2, 10])
def test_a_camera_whose_stamps_race_is_held_to_the_clock(rate):
    stamps = steady(6000, step=0.1 * rate)
    times = placed(SourceClock(0, punctual=True), stamps)
    assert max(time.shown - stamp.arrival for time, stamp in zip(times, stamps, strict=True)) < 2.1
    assert times[-1].shown - times[-2].shown == pytest.approx(0.1, abs=0.01)


def test_a_camera_keeps_its_pace_when_our_clock_is_set_back():
    stamps = steady(50) + steady(300, first=5, arrival=NOW - 3600)
    assert placed(SourceClock(0, punctual=True), stamps)[-1].shown - NOW == pytest.approx(35, abs=2)


def test_a_track_whose_clock_rested_goes_on_beside_the_other():
    sound = steady(10, track=1) + steady(10, first=1, arrival=NOW + 9, track=1)
    stamps = sorted(steady(100) + sound, key=lambda stamp: stamp.arrival)
    picture, heard = placed(SourceClock(0, punctual=True), stamps)[-2:]
    assert heard.shown == pytest.approx(picture.shown, abs=0.1)


@pytest.mark.parametrize("bits", [32, 33])
def test_two_days_of_stamps_that_wrap_stay_on_the_clock(bits):
    stamps = [Stamp(0, *[n * 90_000 % 2**bits / 90_000] * 2, NOW + n) for n in range(0, 2 * 86_400, 2)]
    times = placed(SourceClock(0, punctual=True), stamps, settling=1)
    assert max(abs(time.shown - stamp.arrival) for time, stamp in zip(times, stamps, strict=True)) < 0.01


ANY_TIME = st.none() | st.floats(-1e5, 1e5) | st.floats(0, 3)
ANY_STAMP = st.builds(Stamp, st.integers(0, 1), ANY_TIME, ANY_TIME, st.floats(NOW - 100, NOW + 100))


@given(st.lists(st.lists(ANY_STAMP, min_size=1), max_size=4), st.floats(NOW - 200, NOW + 200), st.booleans())
def test_whatever_the_stamps_and_the_clock_time_never_runs_backward(connections, not_before, punctual):
    clock, newest = SourceClock(not_before, punctual), not_before
    for stamps in connections:
        times = placed(clock, stamps)
        assert all(newest <= time.decoded <= time.shown for time in times)
        for track in (0, 1):
            own = [time.decoded for time, stamp in zip(times, stamps, strict=True) if stamp.track == track]
            assert all(before < after for before, after in pairwise(own))
        newest = max(time.shown for time in times)
