from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from framelore.query.grammar.times import read_times

ZONE = ZoneInfo("Europe/London")
NOW = datetime(2026, 3, 4, 16, 30, tzinfo=ZONE)
"""A Wednesday."""
ORIGIN = NOW - timedelta(seconds=600)


@pytest.mark.parametrize(
    ("words", "since", "until"),
    [
        ("in the last 10 minutes", "04 16:20", None),
        ("over the past half hour", "04 16:00", None),
        ("in the last hour", "04 15:30", None),
        ("in the last two days", "02 16:30", None),
        ("last 90s", "04 16:28", None),
        ("today", "04 00:00", "05 00:00"),
        ("yesterday", "03 00:00", "04 00:00"),
        ("the day before yesterday", "02 00:00", "03 00:00"),
        ("yesterday after 6pm", "03 18:00", "04 00:00"),
        ("before 9am yesterday", "03 00:00", "03 09:00"),
        ("since 6pm yesterday", "03 18:00", None),
        ("this morning", "04 05:00", "04 12:00"),
        ("yesterday evening", "03 17:00", "04 00:00"),
        ("last night", "03 20:00", "04 07:00"),
        ("at 2 last night", "04 01:45", "04 02:15"),
        ("overnight", "03 20:00", "04 07:00"),
        ("at 3:12", "04 15:11", "04 15:13"),
        ("at 03:12", "04 03:11", "04 03:13"),
        ("at 5:12", "04 05:11", "04 05:13"),
        ("around noon", "04 11:45", "04 12:15"),
        ("at ten o'clock", "04 09:45", "04 10:15"),
        ("since 9", "04 09:00", None),
        ("07:00-07:30", "04 07:00", "04 07:30"),
        ("between 2 and 4pm", "04 14:00", "04 16:00"),
        ("between 2 and 4 pm yesterday", "03 14:00", "03 16:00"),
        ("yesterday from 11am to 1pm", "03 11:00", "03 13:00"),
        ("from 10pm to 6am", "03 22:00", "04 06:00"),
        ("fri-sun", "27 00:00", "02 00:00"),
        ("since monday", "02 00:00", None),
        ("on Tuesday afternoon", "03 12:00", "03 18:00"),
        ("last wednesday", "25 00:00", "26 00:00"),
        ("over the weekend", "28 00:00", "02 00:00"),
        ("this week", "02 00:00", "09 00:00"),
        ("last week", "23 00:00", "02 00:00"),
        ("on March 1st", "01 00:00", "02 00:00"),
        ("on 2026-02-14", "14 00:00", "15 00:00"),
        ("an hour ago", "04 15:24", "04 15:36"),
    ],
)
def test_a_live_streams_times_are_clock_times(words, since, until):
    phrase = read_times(f"did anyone come {words}?", NOW, None)
    told = tuple(time and f"{time:%d %H:%M}" for time in (phrase.since, phrase.until))
    assert (phrase.rest, *told) == ("did anyone come?", since, until)


@pytest.mark.parametrize(
    ("words", "since", "until"),
    [
        ("at 3:12", 190.5, 193.5),
        ("at 40 seconds", 38.5, 41.5),
        ("at the 2 minute mark", 118.5, 121.5),
        ("30 seconds into the video", 28.5, 31.5),
        ("in the first minute", 0, 60),
        ("in the first 20 seconds of the clip", 0, 20),
        ("in the last 30 seconds", 570, None),
        ("after 1:00", 60, None),
        ("before 45s", None, 45),
        ("between 10 and 20 seconds", 10, 20),
        ("from 0:10 to 1:05", 10, 65),
        ("in the second half", 300, 600),
        ("at the start", 0, 60),
        ("in the opening shot", 0, 60),
        ("in the closing scene", 540, 600),
        ("at the beginning of the video", 0, 60),
    ],
)
def test_a_recordings_times_are_offsets(words, since, until):
    phrase = read_times(f"did anyone come {words}?", NOW, ORIGIN)
    told = tuple(time and (time - ORIGIN).total_seconds() for time in (phrase.since, phrase.until))
    assert (phrase.rest, *told) == ("did anyone come?", since, until)


@pytest.mark.parametrize(
    "question",
    ["who sat down", "is the sun out", "did the second person come back a second time", "did he look at 3 cars",
     "what happened in 1969", "is it night", "did he say \"see you tomorrow\"", "anything on 31 February", "at 25:61",
     "was there a second visitor", "how many minutes did he stay"],
)  # fmt: skip
@pytest.mark.parametrize("origin", [None, ORIGIN])
def test_words_that_only_look_like_times_stay(question, origin):
    if origin is None or question != "at 25:61":
        assert read_times(question, NOW, origin).rest == question


def test_the_last_hours_are_elapsed_hours_when_the_clocks_change():
    now = datetime(2026, 3, 29, 3, tzinfo=ZONE)
    assert now.timestamp() - read_times("in the last 2 hours", now, None).since.timestamp() == 7200


TERMS = [
    "at",
    "since",
    "to",
    "-",
    "and",
    "between",
    "last",
    "99999999999",
    "0",
    "3",
    "12:30",
    "5pm",
    "days",
    "monday",
    "night",
    "ago",
    "sat",
    "s",
]


@given(st.lists(st.sampled_from(TERMS), max_size=8), st.sampled_from([None, ORIGIN]))
def test_any_jumble_of_terms_is_read_without_an_error(words, origin):
    assert len(read_times(" ".join(words), NOW, origin).rest) <= len(" ".join(words))
