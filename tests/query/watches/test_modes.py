"""Each case is the same when followed live, with restarts, and in a backtest."""

from framelore.query.types.modes import ModeChange, ModeRule
from tests.query.street import START, seen, watched
from tests.query.watches.yard import follow, occurrences, watch_for, yard

AWAY = ModeRule(names=("away",))


def set_modes(resources, **by_second):
    changes = [(second, mode) for mode, seconds in by_second.items() for second in seconds]
    resources.modes.changes = [ModeChange(time=START + second, mode=mode) for second, mode in sorted(changes)]


async def test_an_arrival_fires_by_the_mode_of_its_own_time_and_before_any_was_set(tmp_path):
    visits = [seen("person", start, start + 10, "red") for start in (10, 50, 90, 130, 170)]
    async with yard(tmp_path, watched(0, 220), *visits) as resources:
        set_modes(resources, home=[40, 160], away=[95])
        assert await occurrences(resources, watch_for("arrives", "person", modes=AWAY), 220) == [(10, 20), (130, 140)]


async def test_a_change_ends_a_firing_and_says_why_and_one_back_fires_anew(tmp_path):
    async with yard(tmp_path, watched(0, 200), seen("person", 10, 150, "red")) as resources:
        set_modes(resources, home=[0, 61], away=[31, 101], night=[81])
        present = watch_for("present", "person", modes=AWAY)
        assert await occurrences(resources, present, 200) == [(31, 61), (101, 150)]
        assert (await follow(resources, present, 70, step=35))[1].text.startswith("The mode is now home: A person")
        guarded = watch_for("present", "person", modes=ModeRule(names=("home",), excluded=True))
        assert await occurrences(resources, guarded, 200) == [(31, 61), (81, 150)]


async def test_both_the_hours_and_the_mode_must_allow_it(tmp_path):
    async with yard(tmp_path, watched(0, 400), seen("person", 10, 380, "red")) as resources:
        set_modes(resources, away=[0, 200], home=[60])
        present = watch_for("present", "person", modes=AWAY, hours="08:02-08:30")
        assert await occurrences(resources, present, 400, step=5) == [(200, 380)]
