"""Questions about taught states, over scripted intervals."""

from datetime import UTC, datetime

import pytest
import pytest_asyncio

from framelore.ingest.types.observations import record_id
from framelore.memory.states.history import ZoneExample, ZoneState
from tests.query.computed.rig import computing
from tests.query.street import START, seen, watched

MINUTE = 60
NOW = 480 * MINUTE
"""16:00."""


def held(zone, *intervals):
    """Each interval is a state, a start and an end, in minutes after 08:00."""
    records = []
    for state, start, end in intervals:
        start, end = START + start * MINUTE, START + end * MINUTE
        own = {"stream": "cam", "start": start, "zone": zone, "state": state, "picture": f"at-{start - START:.0f}"}
        records.append(ZoneState(id=record_id(ZoneState, "cam", start, zone), end=end, known_at=start + 2, **own))
        if state != "unknown":
            records.append(ZoneExample(id=record_id(ZoneExample, "cam", start, zone), end=start, known_at=start, **own))
    return records


def clock(text):
    return datetime.fromisoformat(f"2026-03-02T{text}").replace(tzinfo=UTC)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def ask(tmp_path_factory):
    records = [
        watched(0, NOW, live=True),
        watched(240 * MINUTE, 270 * MINUTE, live=True, gap="offline"),
        seen("person", 100, 120, "red", "person_a"),
        held(
            "garage_door", ("closed", 0, 60), ("open", 60, 70), ("closed", 70, 240), ("closed", 270, 410),
            ("open", 410, 430), ("closed", 430, 450), ("open", 450, 460), ("unknown", 460, 461), ("open", 461, 479.95),
        ),
        held("bin", ("in", 0, 120), ("out", 120, 240), ("in", 270, 470), ("unknown", 470, 480)),
        held("parcel", ("absent", 0, 240), ("absent", 270, 475), ("present", 475, 480)),
        held("hatch", ("ajar", 0, 0)),
    ]  # fmt: skip
    async with computing(tmp_path_factory.mktemp("states"), *records, now=NOW) as ask:
        yield ask


UNKNOWN = object()
QUESTIONS = [
    ("Is the garage open?", True, "since 15:30"),
    ("is the garage door still shut", False, "is open"),
    ("Garage open?", True, ""),
    ("Isn't the garage open?", True, ""),
    ("Is the garage not open?", False, ""),
    ("Can you tell me if the garge is closed right now?", False, ""),
    ("Did I leave the garage open?", True, "is open"),
    ("Is the garage open or closed?", None, "is open"),
    ("What state is the garage in?", None, "is open"),
    ("What's the status of the parcel?", None, "is present"),
    ("Is there a parcel?", True, ""),
    ("Is the parcel gone?", False, ""),
    ("How long has the garage been open?", 30 * MINUTE, "30 minutes"),
    ("Since when is the garage open?", None, "since 15:30"),
    ("How long has the garage been closed?", UNKNOWN, "is not closed"),
    ("Has the garage been open for more than 20 minutes?", True, ""),
    ("Has the garage been open for over an hour?", False, ""),
    ("How long was the garage open today?", 60 * MINUTE, "3 spells"),
    ("How long was the garage open the first time?", 10 * MINUTE, ""),
    ("What's the longest the garage was open?", 30 * MINUTE, ""),
    ("When did the garage last open?", None, "at 15:30"),
    ("When did the garage last close?", None, "at 15:10"),
    ("What time was the garage first opened?", None, "at 09:00"),
    ("When did the garage open the second time?", None, "at 14:50"),
    ("How long ago did the garage close?", 50 * MINUTE, "50 minutes ago"),
    ("How long since the garage was closed?", 30 * MINUTE, ""),
    ("When was the bin put out?", None, "at 10:00"),
    ("Has the garage been closed since 1pm?", False, "14:50"),
    ("Was the garage closed all day?", False, "09:00"),
    ("When did the garage last change?", None, "open at 15:30"),
    ("When did the bin last go in?", None, "between 12:00 and 12:30"),
    ("How many times was the garage opened today?", 3, ""),
    ("How often did the garage close?", 2, ""),
    ("How many times did the garage open after 2pm?", 2, ""),
    ("How many times did the garage open between 10am and 11am?", 0, ""),
    ("How many times did the garage open between 11:50 and 12:40?", UNKNOWN, "unknown for 30 minutes"),
    ("Did anyone open the garage this morning?", True, "09:00"),
    ("Did the garage open between 10am and 11am?", False, ""),
    ("Was the garage open at 3?", True, "15:00"),
    ("Was the garage open at 15:15?", False, "closed"),
    ("Was the garage open at 12:15?", UNKNOWN, "wasn't following"),
    ("Was the garage open yesterday?", UNKNOWN, ""),
    ("Did the garage stay closed between 10am and 11am?", True, ""),
    ("Was the garage closed the whole time?", False, "09:00"),
    ("What state was the bin in at 10:30?", None, "was out"),
    ("Was the bin out at 10:30?", True, ""),
    ("Is the bin out?", UNKNOWN, "like no example"),
    ("Is the hatch ajar?", UNKNOWN, "second state"),
]


@pytest.mark.asyncio(loop_scope="module")
async def test_states_answer_in_varied_wording_with_evidence(ask):
    wrong = []
    for question, value, words in QUESTIONS:
        answer = await ask(question)
        told = UNKNOWN if answer.status == "unknown" else answer.value
        shown = told is UNKNOWN or (answer.evidence and answer.evidence[0].frame)
        if told != value or words not in answer.answer or not shown or answer.status == "error":
            wrong.append((question, answer.value, answer.answer))
    assert not wrong


@pytest.mark.asyncio(loop_scope="module")
async def test_as_of_a_time_a_change_counts_only_once_it_was_believed(ask):
    assert (await ask("Is the garage open?", at=clock("09:00:01"))).value is False
    assert (await ask("How long has the garage been open?", at=clock("09:05:00"))).value == 5 * MINUTE
    assert (await ask("How many times did the garage open?", at=clock("15:00:00"))).value == 2
    assert (await ask("Is the garage closed?", at=clock("12:00:05"))).status == "unknown"
    after_gap = await ask("How long has the garage been closed?", at=clock("13:00:00"))
    assert after_gap.value == 30 * MINUTE and "at least" in after_gap.answer


@pytest.mark.asyncio(loop_scope="module")
async def test_follow_ups_options_and_other_questions(ask):
    assert (await ask("Is the garage open?", conversation="c")).value is True
    assert (await ask("For how long?", conversation="c")).value == 30 * MINUTE
    assert (await ask("When did it last close?", conversation="c")).evidence[0].time == clock("15:10:00")
    assert (await ask("Was it open at 3?", conversation="c")).value is True
    assert (await ask("And at 10?", conversation="c")).value is False
    assert (await ask("How many people came by?", conversation="c")).value == 1
    assert (await ask("What state is the garage in?", options=["closed", "open"])).choice == 1
