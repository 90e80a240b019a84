from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from framelore.config.errors import InputError
from framelore.daemon.cli.parser import build_parser
from framelore.daemon.cli.time_flags import resolve_times

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 3, 4, 15, 0, tzinfo=BERLIN)
"""A Wednesday."""
DOOR = {"name": "door", "live": True, "start": "2026-02-01T00:00:00Z", "end": "2026-03-04T14:00:00Z"}
TALK = {"name": "talk", "live": False, "start": "2026-03-01T08:00:00+01:00", "end": "2026-03-01T10:00:00+01:00"}


def settled(*words):
    args = build_parser().parse_args(words)
    resolve_times(args, NOW, [DOOR, TALK])
    return args


def local(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).isoformat()


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("yesterday 6pm", "2026-03-03T18:00"),
        ("Yesterday,\N{NO-BREAK SPACE}at 6:30\N{NARROW NO-BREAK SPACE}PM", "2026-03-03T18:30"),
        ("6pm yesterday", "2026-03-03T18:00"),
        ("yesterday", "2026-03-03T00:00"),
        ("monday 08:15", "2026-03-02T08:15"),
        ("1 March 2025 noon", "2025-03-01T12:00"),
        ("2026-03-01 6pm", "2026-03-01T18:00"),
        ("last night at 11", "2026-03-03T23:00"),
        ("18:00", "2026-03-03T18:00"),
        ("9am", "2026-03-04T09:00"),
        ("2 hours ago", "2026-03-04T13:00"),
        ("last 10 minutes", "2026-03-04T14:50"),
        ("now", "2026-03-04T15:00"),
    ],
)
def test_every_command_takes_the_times_that_questions_take(words, meant):
    for command in (["timeline"], ["ask", "Anyone?"], ["search", "van"], ["export"], ["forget"], ["pin"], ["watch"]):
        assert settled(*command, "--since", words).since == local(meant)
        assert settled(*command, "--until", words).until == local(meant)
    assert settled("teach", "door", "gate", "open", "--at", words).at == [local(meant)]
    assert settled("replay", "a.mp4", "--start", words).start == local(meant)


@pytest.mark.parametrize("text", ["2026-03-01T08:00:00Z", "2026-03-01", "2026-03-01 08:00", "12.5", "7"])
def test_dates_and_seconds_stay_as_they_are(text):
    assert settled("forget", "--since", text).since == text


def test_a_time_of_day_ends_a_stretch_on_the_day_that_it_began():
    assert settled("forget", "--since", "monday 6pm", "--until", "7pm").until == local("2026-03-02T19:00")
    assert settled("forget", "--since", "monday 11pm", "--until", "1am").until == local("2026-03-03T01:00")


@pytest.mark.parametrize(
    ("since", "until", "meant"),
    [
        ("monday", "friday", "2026-03-06T00:00"),
        ("1 March", "31 March 6pm", "2026-03-31T18:00"),
        ("1 February", "monday", "2026-03-02T00:00"),
        ("today", "yesterday", "2026-03-03T00:00"),
    ],
)
def test_a_day_that_comes_round_ends_a_stretch_after_its_beginning(since, until, meant):
    assert settled("timeline", "--since", since, "--until", until).until == local(meant)


def test_a_date_with_no_year_is_the_one_nearest_to_the_recording():
    args = build_parser().parse_args(["timeline", "--since", "27 February", "--until", "March 2 6pm"])
    resolve_times(args, NOW.replace(year=2029), [TALK])
    assert (args.since, args.until) == (local("2026-02-27T00:00"), local("2026-03-02T18:00"))


def test_of_a_card_of_clips_a_time_with_a_colon_is_a_time_of_day():
    args = build_parser().parse_args(["timeline", "--since", "09:15"])
    resolve_times(args, NOW, [TALK | {"dated": True}])
    assert args.since == local("2026-03-01T09:15")


def test_of_a_dated_recording_a_time_outside_it_is_a_place_in_it_but_not_to_forget():
    def since(command, words):
        args = build_parser().parse_args([command, "--stream", "talk", "--since", words])
        resolve_times(args, NOW, [TALK | {"dated": True}])
        return args.since

    assert since("timeline", "0:30") == since("forget", "30s") == local("2026-03-01T08:00:30")
    assert since("forget", "09:15") == local("2026-03-01T09:15")
    with pytest.raises(InputError, match="time of day, or a place"):
        since("forget", "0:30")


def test_of_one_recording_a_time_is_a_place_in_it_or_a_time_of_its_day():
    def since(words):
        return settled("timeline", "--stream", "talk", "--since", words).since

    assert since("1:30") == since("90s") == local("2026-03-01T08:01:30")
    assert since("9am") == local("2026-03-01T09:00")
    assert since("yesterday 6pm") == local("2026-03-03T18:00")
    with pytest.raises(InputError, match="time of day, or a place"):
        since("09:15")


@pytest.mark.parametrize(
    "words",
    ["", "yesterdy 6pm", "yesterday 6pm please", "monday tuesday", "monday to tuesday", "31 February", "25:61", "2h"],
)
def test_what_is_not_wholly_understood_is_refused(words):
    for command in ("timeline", "forget"):
        with pytest.raises(InputError, match=r"--since: .* not understood"):
            settled(command, "--since", words)


@pytest.mark.parametrize("words", ["yesterday at 6", "3:15", "this morning", "a few minutes ago"])
def test_forget_takes_no_time_that_is_loose(words):
    assert settled("timeline", "--since", words).since
    with pytest.raises(InputError, match=r"am or pm|no exact time"):
        settled("forget", "--since", words)
