from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given, seed, settings
from hypothesis import strategies as st

from framelore.memory.types.window import Extent
from framelore.query.grammar.times.phrases import read_times
from framelore.query.types.sentences import format_time

ZONE = ZoneInfo("Europe/London")
NOW = datetime(2026, 3, 4, 16, 30, tzinfo=ZONE)
"""A Wednesday."""
ORIGIN = NOW - timedelta(seconds=600)
TALK = Extent(ORIGIN.timestamp(), NOW.timestamp(), live=False)
DATED = Extent(TALK.start, TALK.end, live=False, dated=True)


def recorded(start, seconds, dated=True):
    """The extent of a recording from that day of March, and its end."""
    began = datetime.fromisoformat(f"2026-03-{start}").replace(tzinfo=ZONE)
    return Extent(began.timestamp(), began.timestamp() + seconds, False, dated), began + timedelta(seconds=seconds)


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
        ("two days ago", "02 00:00", "03 00:00"),
        ("2 days ago at 3pm", "02 14:45", "02 15:15"),
        ("a few minutes ago", "04 16:20", None),
        ("before 6 in the morning", "04 00:00", "04 06:00"),
        ("at lunchtime", "04 12:00", "04 14:00"),
        ("so far today", "04 00:00", "05 00:00"),
        ("earlier today", "04 00:00", "05 00:00"),
        ("earlier this afternoon", "04 12:00", "04 18:00"),
        ("at 2:14 in the morning", "04 02:13", "04 02:15"),
        ("at 12:30 last night", "04 00:29", "04 00:31"),
        ("between 11 and 2 last night", "03 23:00", "04 02:00"),
        ("between 3:00 and 14:00", "04 03:00", "04 14:00"),
        ("between noon and 2pm", "04 12:00", "04 14:00"),
        ("from 6pm yesterday to 7pm", "03 18:00", "03 19:00"),
        ("yesterday from 07:00 to 08:00", "03 07:00", "03 08:00"),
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
        ("near the start", 0, 60),
        ("at the end", 540, 600),
        ("near the end of the clip", 540, 600),
        ("towards the end", 540, 600),
        ("in the middle", 270, 330),
        ("halfway through the video", 270, 330),
    ],
)
@pytest.mark.parametrize("recording", [TALK, DATED])
def test_a_recordings_times_are_offsets(words, since, until, recording):
    phrase = read_times(f"did anyone come {words}?", NOW, recording)
    told = tuple(time and (time - ORIGIN).total_seconds() for time in (phrase.since, phrase.until))
    assert (phrase.rest, *told) == ("did anyone come?", since, until)


@pytest.mark.parametrize(
    ("seconds", "words", "meant"),
    [(12, "at the start", (0, 3)), (12, "in the middle", (4.5, 7.5)), (12, "at the end", (9, 12)),
     (2, "at the end", (0, 2))],
)  # fmt: skip
def test_the_ends_and_the_middle_of_a_short_recording_are_three_seconds(seconds, words, meant):
    recording, end = recorded("01 08:00", seconds, dated=False)
    phrase = read_times(words, end, recording)
    assert (phrase.since.timestamp() - recording.start, phrase.until.timestamp() - recording.start) == meant


@pytest.mark.parametrize(
    ("start", "seconds", "words", "since", "until"),
    [
        ("01 14:00", 3600, "at 14:25", "01 14:24:30", "01 14:26:30"),
        ("01 14:00", 3600, "at 2:14", "01 14:13:30", "01 14:15:30"),
        ("01 14:00", 3600, "at 2:14 on 1 March", "01 14:13:30", "01 14:15:30"),
        ("01 14:00", 3600, "at 25:10", "01 14:25:08", "01 14:25:11"),
        ("01 14:00", 3600, "at 13:25", "01 14:13:23", "01 14:13:26"),
        ("01 14:00", 3600, "at the 14:25 mark", "01 14:14:23", "01 14:14:26"),
        ("01 14:00", 3600, "14:25 into the video", "01 14:14:23", "01 14:14:26"),
        ("01 14:00", 3600, "between 11:00 and 13:00", "01 14:11:00", "01 14:13:00"),
        ("01 14:00", 3600, "at 9:10 in the morning", "01 09:09:30", "01 09:11:30"),
        ("01 14:00", 3600, "before 4pm", "01 14:00:00", "01 16:00:00"),
        ("01 14:00", 3600, "since 3 March", "03 00:00:00", None),
        ("01 14:30:20", 12, "at 14:30", "01 14:29:30", "01 14:31:30"),
        ("01 14:30", 12, "between 14:25 and 14:35", "01 14:25:00", "01 14:35:00"),
        ("01 14:30", 12, "between 2 and 3", "01 14:00:00", "01 15:00:00"),
        ("01 14:30", 12, "before 14:25", "01 14:25:00", "01 14:25:00"),
        ("01 14:30", 12, "after 14:25", "01 14:25:00", None),
        ("01 14:30", 12, "before 0:15", None, "01 14:30:15"),
        ("01 14:30:50", 12, "at 00:05", "01 14:30:53", "01 14:30:56"),
        ("01 22:00", 6 * 3600, "at 2:14", "02 02:13:30", "02 02:15:30"),
        ("01 22:00", 6 * 3600, "at 2:14:05", "02 02:14:03", "02 02:14:06"),
        ("01 22:00", 6 * 3600, "at 11:30", "01 23:29:30", "01 23:31:30"),
        ("01 22:00", 6 * 3600, "at 12:30", "02 00:29:30", "02 00:31:30"),
        ("01 22:00", 6 * 3600, "before 1:00", "01 22:00:00", "02 01:00:00"),
        ("01 22:00", 6 * 3600, "from 23:30 to 0:30", "01 23:30:00", "02 00:30:00"),
    ],
)
def test_a_dated_recordings_span_tells_a_clock_time_from_an_offset(start, seconds, words, since, until):
    recording, end = recorded(start, seconds)
    phrase = read_times(f"did anyone come {words}?", end, recording)
    told = tuple(time and f"{time:%Y-%m-%d %H:%M:%S}".removeprefix("2026-03-") for time in (phrase.since, phrase.until))
    assert (phrase.rest, *told) == ("did anyone come?", since, until)


@pytest.mark.parametrize(
    ("words", "since"),
    [("after 14:25", "14:14:25"), ("on March 1 between 14:25 and 14:35", "14:25:00"),
     ("after 2:25 in the afternoon", "14:25:00"), ("from 14:25 to 3pm", "14:25:00"),
     ("about Monday after 14:25", "14:14:25")],
)  # fmt: skip
def test_an_undated_recording_has_clock_times_only_beside_a_day_or_a_part_of_one(words, since):
    recording, end = recorded("01 14:00", 3600, dated=False)
    assert f"{read_times(words, end, recording).since:%H:%M:%S}" == since


def test_a_dated_recording_is_told_with_its_day_only_where_there_are_several():
    (hour, _), (night, _) = recorded("03 02:00", 3600), recorded("02 22:00", 6 * 3600)

    def told(now=hour.end, **extents):
        return format_time(extents, ZONE, now, "door", hour.start + 843.9)

    assert told(door=hour) == "02:14:03"
    assert told(door=night) == told(door=hour, yard=hour) == "02:14:03 on 3 March"
    assert told(hour.end + 400 * 86400, door=hour, yard=hour) == "02:14:03 on 3 March 2026"


@seed(21)
@settings(max_examples=600, deadline=None)
@given(st.sampled_from(["live", "dated", "several", "undated"]), st.randoms(use_true_random=True))
def test_every_time_that_an_answer_gives_is_read_back(kind, random):
    end = NOW.timestamp() + random.uniform(0, 3 * 365 * 86400)
    start = end - random.choice(
        [12, 600, 7200, 50_000, 86_400, 8 * 86_400, 800 * 86_400][: 4 if kind == "undated" else 7]
    )
    extent = Extent(start, end, live=kind == "live", dated=kind in ("dated", "several"))
    extents = dict.fromkeys(["door", "yard"] if kind == "several" else ["door"], extent)
    times = sorted(random.uniform(start, end) for _ in range(2))
    # The hour that comes twice when the clocks go back is told alike both times.
    walls = [datetime.fromtimestamp(time, ZONE) for time in (start, *times, end)]
    assume(all(wall.replace(fold=0).utcoffset() == wall.replace(fold=1).utcoffset() for wall in walls))
    first, last = (format_time(extents, ZONE, end, "door", time) for time in times)
    step, recording = (60 if kind == "live" else 1), extent if kind in ("dated", "undated") else None

    at = read_times(f"who came at {first}?", walls[-1], recording)
    assert at.rest == "who came?" and at.moment
    assert times[0] - 3 * step <= at.since.timestamp() <= times[0] <= at.until.timestamp() <= times[0] + 3 * step
    last += " today" * (" " in first and " " not in last)
    for words in (f"from {first} to {last}", f"between {first} and {last}") if first != last else ():
        read = read_times(f"who came {words}?", walls[-1], recording)
        assert read.rest == "who came?"
        for time, bound in zip(times, (read.since, read.until), strict=True):
            assert -0.01 < time - bound.timestamp() < step, words


@pytest.mark.parametrize(
    "question",
    ["who sat down", "is the sun out", "did the second person come back a second time", "did he look at 3 cars",
     "what happened in 1969", "is it night", "does it come at night",
     "did he say \"see you tomorrow\"", "anything on 31 February", "at 25:61",
     "was there a second visitor", "how many minutes did he stay", "did anyone come recently", "any cars lately",
     "who was that just now", "who came earlier", "has anyone come since I left", "who is at the end of the drive",
     "did it stop in the middle of the road", "what does the man in the middle wear", "who stood in the middle",
     "did he get halfway through the gate"],
)  # fmt: skip
@pytest.mark.parametrize("origin", [None, TALK])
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


@given(st.lists(st.sampled_from(TERMS), max_size=8), st.sampled_from([None, TALK, DATED]))
def test_any_jumble_of_terms_is_read_without_an_error(words, origin):
    assert len(read_times(" ".join(words), NOW, origin).rest) <= len(" ".join(words))
