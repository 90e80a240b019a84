"""What holds for every kind of watch: cool-down, hours, outages, restarts and cost."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from framelore.config.errors import InputError
from framelore.config.watches import WatchSettings
from framelore.ingest.types.observations import Sighting
from framelore.memory.types.window import Window
from framelore.models.client import ModelError
from framelore.query.grammar.times.hours import read_hours
from framelore.query.watches.backtest import backtest
from framelore.query.watches.evaluator import WatchEvaluator
from framelore.query.watches.transitions import WatchProgress
from tests.query.street import MIDDLE, START, seen, watched
from tests.query.watches.test_tracked import EMBEDDER, cropped
from tests.query.watches.yard import follow, moments, occurrences, watch_for, yard

WATCH = WatchSettings(when="…")
ARRIVES, PRESENT = watch_for("arrives", "person"), watch_for("present", "person")


async def test_cool_down_drops_an_arrival_and_puts_off_what_still_holds(tmp_path):
    people = [seen("person", 10, 20, "red"), seen("person", 40, 90, "red"), seen("person", 140, 150, "red")]
    async with yard(tmp_path, watched(0, 160), *people) as resources:
        assert await occurrences(resources, ARRIVES, 160, cooldown_seconds=60) == [(10, 20), (140, 150)]
        assert await occurrences(resources, PRESENT, 160, cooldown_seconds=60) == [(10, 20), (70, 90), (140, 150)]


async def test_hours_are_those_of_the_time_zone(tmp_path):
    people = [seen("person", 10, 20, "red"), seen("person", 50, 70, "red"), seen("person", 100, 130, "red")]
    async with yard(tmp_path, watched(0, 200), *people, seen("person", 150, 160, "red"), timezone="Europe/Berlin") as r:
        assert await occurrences(r, watch_for("arrives", "person", hours="mon 09:01-09:02"), 200) == [(100, 130)]
        assert await occurrences(r, watch_for("present", "person", hours="09:01-09:02"), 200) == [(60, 70), (100, 130)]
        assert await occurrences(r, watch_for("present", "person", hours="weekends"), 200) == []


def test_hours_as_people_type_them():
    for typed, meant in {
        "22:00-06:00": "22:00-06:00", "9am-5pm": "09:00-17:00", "mon-fri 9-17": "mon-fri 09:00-17:00",
        "9-5": "09:00-17:00", "1-5pm": "13:00-17:00", "9 - 5 p.m.": "09:00-17:00", "22-6": "22:00-06:00",
        "10pm to 6am": "22:00-06:00", "between 10:30pm and midnight": "22:30-00:00", "0-24": "00:00-00:00",
        "Weekdays 8.30–12, 13-17; Sat 10-14": "mon-fri 08:30-12:00, mon-fri 13:00-17:00, sat 10:00-14:00",
        "9-17 on Mondays and Thursdays": "mon,thu 09:00-17:00", "fri-mon": "mon,fri,sat,sun 00:00-00:00",
        "at night": "20:00-07:00", "0900-1700": "09:00-17:00", "11:00-06:00": "11:00-06:00",
    }.items():  # fmt: skip
        assert str(read_hours(typed)) == meant
        assert read_hours(meant) == read_hours(typed)
    for typed in ("9", "9-25", "9:61-10", "13pm-2pm", "sunset-sunrise", "9-9", "on", "9-", "mon-", "9" * 900 + "-1"):
        with pytest.raises(InputError, match="hours: "):
            read_hours(typed)


def test_a_night_belongs_to_the_day_on_which_it_begins_and_follows_the_clock_change():
    berlin = ZoneInfo("Europe/Berlin")
    sunday = datetime(2026, 3, 29, 5, 59, tzinfo=berlin).timestamp()
    hours = read_hours("sat 22-6")
    assert hours.opening(sunday, berlin) == sunday
    assert hours.opening(sunday + 60, berlin) == datetime(2026, 4, 4, 22, tzinfo=berlin).timestamp()


async def test_an_occurrence_stays_open_through_an_outage(tmp_path):
    coverage = [watched(0, 100), watched(100, 300, gap="offline"), watched(300, 400), watched(600, 700)]
    there = [seen("person", *times, "red", path=(MIDDLE,), present=True) for times in ((10, 100), (301, 400))]
    async with yard(tmp_path, *coverage, *there) as resources:
        for condition, start in ((PRESENT, 10), (watch_for("present", "person", seconds=30), 40)):
            assert await occurrences(resources, condition, 590, step=5) == [(start, None)]
            assert await occurrences(resources, condition, 700, step=5) == [(start, 400)]
        assert [start for start, _ in await occurrences(resources, ARRIVES, 700, step=5)] == [10]
        assert await occurrences(resources, watch_for("leaves", "person"), 700, step=5) == []


async def test_what_was_found_before_a_model_failed_is_told_by_the_next_check(tmp_path):
    failures = [ModelError("away")]

    def fail_once(image, question):
        if failures:
            raise failures.pop()
        return 0.9

    people = [
        cropped(seen("person", 10, 20, "red"), "person"),
        cropped(seen("person", 30, 40, "red", path=(MIDDLE,)), "blur"),
    ]
    async with yard(tmp_path, watched(0, 60), *people, script=EMBEDDER | {"chance_of_yes": fail_once}) as resources:
        progress = WatchProgress(since=START)
        evaluator = WatchEvaluator("w", WATCH, ARRIVES, "cam", resources, progress)
        with pytest.raises(ModelError):
            await evaluator.check(START + 50)
        assert evaluator.progress == progress
        assert moments(await evaluator.check(START + 51)) == [(10, 20), (30, 40)]


async def test_a_sighting_that_is_stored_late_still_fires(tmp_path):
    async with yard(tmp_path, watched(0, 9)) as resources:
        evaluator = WatchEvaluator("w", WATCH, ARRIVES, "cam", resources, WatchProgress(since=START))
        for second in range(0, 300, 10):
            assert await evaluator.check(START + second) == []
        await resources.store.put([*seen("person", 10, 20, "red"), *watched(0, 30)])
        assert moments(await evaluator.check(START + 300)) == [(10, 20)]


async def test_switching_off_ends_the_occurrence_once(tmp_path):
    async with yard(tmp_path, watched(0, 100), seen("person", 10, 90, "red")) as resources:
        evaluator = WatchEvaluator("w", WATCH, PRESENT, "cam", resources, WatchProgress(since=START))
        turns = await evaluator.check(START + 20) + evaluator.end(START + 30) + evaluator.end(START + 31)
        assert moments(turns) == [(10, 30)]
        assert not evaluator.active


async def test_days_are_rehearsed_and_a_late_check_reads_no_more_than_an_early_one(tmp_path, monkeypatch):
    hours = range(0, 100 * 3600, 3600)
    visits = [seen("person", hour + 3595, hour + 3605, "red") for hour in hours[:-1]]
    async with yard(tmp_path, *(watched(hour, hour + 3600) for hour in hours), *visits) as resources:
        turns = await backtest("w", WATCH, ARRIVES, resources, Window())
        assert moments(turns) == [(hour + 3595, hour + 3605) for hour in hours[:-1]]
        quiet = watch_for("absent", "person", seconds=3000)
        assert len(moments(await backtest("w", WATCH, quiet, resources, Window()))) == len(hours)

        evaluator = WatchEvaluator("w", WATCH, quiet, "cam", resources, WatchProgress(since=START))
        await evaluator.check(START + hours[-1] + 100)
        read, spans, progress = resources.store.read, [], evaluator.progress

        async def measured(kind, window):
            spans.extend([window.until - window.since] * (kind is Sighting))
            return await read(kind, window)

        monkeypatch.setattr(resources.store, "read", measured)
        for second in range(101, 120):
            await evaluator.check(START + hours[-1] + second)
        assert max(spans) < 130
        assert evaluator.progress is progress


async def test_a_crash_before_the_memo_is_saved_repeats_only_the_same_ids(tmp_path):
    async with yard(tmp_path, watched(0, 100), watched(5000, 5100), seen("person", 10, 20, "red")) as resources:
        before = await follow(resources, ARRIVES, 15)
        after = await WatchEvaluator("w", WATCH, ARRIVES, "cam", resources, WatchProgress(since=START)).check(
            START + 5050
        )
        assert [(turn.id, turn.phase) for turn in after] == [(before[0].id, "start"), (before[0].id, "end")]
