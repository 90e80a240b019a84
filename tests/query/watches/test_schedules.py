from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from framelore.config.errors import InputError
from framelore.query.grammar.times.schedules import Schedule

BERLIN = ZoneInfo("Europe/Berlin")
FRIDAY_NOON = datetime(2026, 3, 27, 12, tzinfo=BERLIN).timestamp()


@pytest.mark.parametrize(
    ("words", "due"),
    [
        ("08:00", "Sat 08:00"),
        ("Every day at 8", "Sat 08:00"),
        ("each morning at 7.30", "Sat 07:30"),
        ("6 p.m.", "Fri 18:00"),
        ("12am", "Sat 00:00"),
        ("mon-fri 7:30am", "Mon 07:30"),
        ("Weekdays at 9", "Mon 09:00"),
        ("Tuesday to Thursday, 10:15", "Tue 10:15"),
        ("sun-tue 9", "Sun 09:00"),
        ("on Wednesdays and Sundays at 20:00", "Sun 20:00"),
        ("hourly", "Fri 13:00"),
        ("*/20 9-17 * * mon-fri", "Fri 12:20"),
        # The clocks go forward that night, and 02:30 never comes.
        ("sunday 02:30", "Sun 03:00"),
    ],
)
def test_a_schedule_is_read_as_people_write_it(words, due):
    assert datetime.fromtimestamp(Schedule.of(words, BERLIN).after(FRIDAY_NOON), BERLIN).strftime("%a %H:%M") == due


@pytest.mark.parametrize(
    "words",
    [
        "sometimes",
        "25:00",
        "8 and 20",
        "every 5 minutes",
        "monthly at 8",
        "13pm",
        "0 0 30 2 *",
        "8 tonight",
        "0 0 */31 2 1#5",
    ],
)
def test_what_is_no_schedule_is_refused(words):
    with pytest.raises(InputError, match="schedule: "):
        Schedule.of(words, BERLIN)
