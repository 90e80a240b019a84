"""What did I miss: a night of cameras in words, and what is unusual by each one's own history."""

import re
from dataclasses import replace

import pytest

from framelore.ingest.types.observations import Recording, record_id
from framelore.memory.incidents.incidents import skim_incidents
from framelore.memory.incidents.marks import mark
from framelore.memory.types.records import Account, Caption
from framelore.memory.types.window import Window
from framelore.query.types.sentences import MAX_SUMMARY_WORDS
from tests.query.computed.rig import computing
from tests.query.street import LEFT, START, activity, said, scenery, seen, watched

HOUR, DAY = 3600, 86400
NIGHT = -6 * HOUR + 14 * 60
"""02:14."""


def clip(stream, start, *records):
    """A dated recording of a minute, with a caption that nothing confirms."""
    when = {"stream": stream, "start": START + start, "end": START + start + 60}
    recording = Recording(id=record_id(Recording, stream, START), path="gone", fingerprint="", dated=True, **when)
    caption = Caption(id=record_id(Caption, stream, START), text="A sink.", known_at=0, reason="periodic", **when)
    own = [replace(record, stream=stream) for some in records for record in some]
    return [*watched(start, start + 60, stream, camera="fixed"), recording, caption, *own]


def days(count):
    """A live camera, past which someone walks each day at 07:00."""
    walks = [
        record
        for back in range(count + 1)
        for record in seen("person", -back * DAY - HOUR, 5 - back * DAY - HOUR, "red")
    ]
    return [*watched(-count * DAY - 8 * HOUR, 0, live=True, camera="fixed"), *walks]


async def test_a_night_of_clips_is_told_with_each_visit_and_its_clock_time_and_nothing_else(tmp_path):
    man = seen("person", -9 * HOUR, -9 * HOUR + 12, "black")
    records = (
        clip(
            "lobby",
            -9 * HOUR,
            man,
            activity(-9 * HOUR + 10, -9 * HOUR + 12, "bag", "left", (LEFT,), sightings=(man[0].id,)),
        ),
        clip("drive", NIGHT, activity(NIGHT + 1, NIGHT + 6, "animal"), scenery("car", NIGHT, NIGHT + 60)),
        clip("side", -4 * HOUR, scenery("person", -4 * HOUR, -4 * HOUR + 60)),
        clip("road", -3 * HOUR, *(seen("car", -3 * HOUR + n, -3 * HOUR + n + 3, "red") for n in range(9))),
    )
    async with computing(tmp_path, *records) as ask:
        answer = await ask("What did I miss?")
        assert re.fullmatch(
            r"23:00 on 1 March, lobby: someone in a dark top [^.]*left a bag behind[^.]*\. "
            r"02:14 on 2 March, drive: an animal passed[^.]*\. "
            r"05:00, road: cars passed for 11 s from left to right\.",
            answer.answer,
        )
        assert [(one.kind, one.stream) for one in answer.evidence] == [
            ("incident", s) for s in ("lobby", "drive", "road")
        ]
        assert "sink" not in (await ask("What happened?", streams=["drive"])).answer
        assert (await ask("What happened?", streams=["side"])).answer == "Nothing came or went."
        assert "road" not in (await ask("What did I miss?", at="2026-03-02T04:30:00Z")).answer


@pytest.mark.parametrize(
    ("history", "lead"),
    [(4, "There is too little history to tell what is unusual. At 02:14, someone"), (5, "Unusual: at 02:14, someone")],
)
async def test_a_visit_is_unusual_only_by_enough_days_of_that_camera_at_that_hour(tmp_path, history, lead):
    async with computing(tmp_path, days(history), seen("person", NIGHT, NIGHT + 5, "black")) as ask:
        text = (await ask("Anything unusual today?")).answer
        assert text.startswith(lead) and " At 07:00, someone in a red top" in text
        usual = (await ask("Anything unusual since 6am?")).answer
        assert usual.startswith("Nothing was unusual for its camera and hour.") == (history == 5)


async def test_days_on_which_that_hour_was_not_watched_are_no_history(tmp_path):
    holes = [watched(NIGHT - back * DAY, NIGHT - back * DAY + HOUR, gap="offline") for back in range(1, 4)]
    async with computing(tmp_path, days(7), *holes, seen("person", NIGHT, NIGHT + 5, "black")) as ask:
        assert "Unusual" not in (await ask("What happened today?")).answer


async def test_what_was_seen_is_not_missed_and_a_models_account_is_added(tmp_path):
    (caller,) = seen("person", NIGHT, NIGHT + 5, "black")
    about = {"stream": "cam", "start": caller.start, "end": caller.end, "known_at": caller.end, "sources": (caller.id,)}
    account = Account(id="account.cam.0.0", text="They tried the handle.", made_by="served", **about)
    async with computing(tmp_path, days(0), [caller, account]) as ask:
        first, second = await skim_incidents(ask.store, Window())
        await mark(ask.store, [second], True)
        text = (await ask("What did I miss?")).answer
        assert text.endswith("left to right. They tried the handle. You have seen one other incident.")
        assert "07:00" in (await ask("What happened?")).answer and "07:00" not in text
        await mark(ask.store, [first], True)
        assert (await ask("What did I miss?")).answer == "Nothing new: you have seen all 2 incidents."


async def test_of_too_many_the_rare_are_told_and_all_the_others_are_counted(tmp_path):
    cars = [seen("car", -7 * HOUR + 100 * n, -7 * HOUR + 100 * n + 4, "red") for n in range(200)]
    async with computing(tmp_path, days(0), *cars, seen("dog", NIGHT + 10, NIGHT + 15, "brown")) as ask:
        text = (await ask("What happened?")).answer
        assert (
            len(text.split()) <= MAX_SUMMARY_WORDS and "At 02:14, a brown dog" in text and "At 07:00, someone" in text
        )
        rest = re.search(r"Also vehicles (\d+) times between 01:00 and", text)
        assert int(rest[1]) + text.count(" car ") == 200
        assert "dog" not in (await ask("What happened, ignoring the dog?")).answer


async def test_what_was_not_watched_is_said_and_takes_no_visit_out_of_a_full_recap(tmp_path):
    hours = {f"cam{n}": -n * HOUR for n in range(1, 9)}
    clips = [clip(name, start, seen("person", start, start + 9, "red", stream=name)) for name, start in hours.items()]
    unfinished = replace(clips[0][2], end=START, complete=False)
    async with computing(tmp_path, *clips, [unfinished]) as ask:
        text = (await ask("What happened since midnight?")).answer
        assert all(f"0{8 - n}:00, cam{n}: someone" in text for n in range(1, 9))
        assert "I watched only part of that time on 8 streams. I have not yet looked at" in text


async def test_talk_is_not_called_silence_nor_usual_and_what_is_not_tracked_is_unknown(tmp_path):
    heard = watched(-HOUR, 0, senses=("sight", "hearing"), live=True, camera="fixed"), said(-600, "Hello out there.")
    async with computing(tmp_path, *heard) as ask:
        answer = await ask("Anything unusual?")
        assert answer.status == "unknown" and "There was talk at 07:50." in answer.answer
        await ask.store.put(seen("person", -605, -590, "red"))
        text = (await ask("What happened in the last 15 minutes?")).answer
        assert text.startswith("Said: “Hello out there.” At 07:49, someone in a red top")
    async with computing(tmp_path / "blind", heard[0], defaults={"stages": ["key_frames"]}) as ask:
        assert (await ask("What happened?")).answer == "Tracking is switched off on cam."
