"""Things that were left or taken."""

import pytest

from tests.query.computed.rig import UNKNOWN, check, computing
from tests.query.street import LEFT, RIGHT, activity, scenery, seen, watched

FIXED = watched(0, 100, camera="fixed")
STEP = {"cam": {"zones": {"step": [(0, 0), (0.3, 0), (0.3, 1), (0, 1)], "gate": [(0.7, 0), (1, 0), (1, 1), (0.7, 1)]}}}
COURIER, THIEF = seen("person", 5, 15, "red", "person_a", "Courier"), seen("person", 55, 65, "black", "person_b")
DELIVERED = activity(10, 20, "parcel", "left", (LEFT,), sightings=(COURIER[0].id,))
STOLEN = activity(60, 70, "parcel", "taken", (LEFT,), sightings=(THIEF[0].id,))

CASES = {
    "a parcel lies there": (
        [FIXED, COURIER, DELIVERED],
        [
            ("did the parcel come", True, "a parcel was left at 0:10"),
            ("when did the package arrive", None, "0:10"),
            ("who left the parcel", None, "Courier"),
            ("did Courier leave a parcel", True, "Courier"),
            ("is the parcel still there", True, "has not been taken"),
            ("is the parcel still on the step", True, "0:10"),
            ("is the parcel gone", False, "has not been taken"),
            ("was the parcel taken", False, "has not been taken"),
            ("was a parcel left at the gate", UNKNOWN, ""),
            ("was a parcel left in the kitchen", UNKNOWN, "A zone of that name"),
            ("was a bag left", UNKNOWN, "can't tell whether it was a bag"),
            ("did a parcel come after 0:30", False, "nothing moved"),
        ],
    ),
    "it was taken": (
        [FIXED, COURIER, DELIVERED, THIEF, STOLEN],
        [
            ("is the parcel still there", False, "a parcel was taken at 1:00"),
            ("is the parcel gone", True, "1:00"),
            ("did someone take the package", True, "1:00"),
            ("who took the parcel", None, "someone in black"),
            ("did Courier take the parcel", UNKNOWN, "can't tell by whom"),
            ("what was taken", None, "A parcel was taken"),
        ],
    ),
    "something else was taken from its place": (
        [FIXED, DELIVERED, activity(60, 70, None, "taken", (LEFT,))],
        [("is the parcel still there", UNKNOWN, ""), ("was the parcel taken", UNKNOWN, "Something was taken")],
    ),
    "something was taken from another place": (
        [FIXED, DELIVERED, activity(60, 70, None, "taken", (RIGHT,))],
        [("is the parcel still there", True, "has not been taken")],
    ),
    "someone came, and no change was seen": (
        [FIXED, COURIER],
        [("did the parcel come", UNKNOWN, "can miss that"), ("was anything taken", UNKNOWN, "movement at 0:05")],
    ),
    "nothing moved": (
        [FIXED],
        [("did the parcel come", False, "nothing moved"), ("is the bag still there", UNKNOWN, "can miss")],
    ),
    "no background": ([watched(0, 100)], [("did the parcel come", UNKNOWN, "fixed camera")]),
    "the camera was down since": (
        [watched(0, 30, camera="fixed"), watched(30, 90, gap="offline"), watched(90, 100, camera="fixed"), DELIVERED],
        [
            ("did the parcel come", True, "0:10"),
            ("was the parcel taken", UNKNOWN, "I wasn't watching"),
            ("is the parcel still there", UNKNOWN, "I wasn't watching"),
        ],
    ),
    "the camera was down for a moment": (
        [watched(0, 50, camera="fixed"), watched(50, 55, gap="offline"), watched(55, 100, camera="fixed"), DELIVERED],
        [
            ("was the parcel taken", UNKNOWN, "I wasn't watching"),
            ("is the parcel still there", UNKNOWN, "I wasn't watching"),
        ],
    ),
    "the camera was down for a second": (
        [watched(0, 50, camera="fixed"), watched(50, 51, gap="offline"), watched(51, 100, camera="fixed"), DELIVERED],
        [("is the parcel still there", UNKNOWN, "I wasn't watching for a moment")],
    ),
}


@pytest.mark.parametrize("case", CASES)
async def test_only_what_was_seen_to_happen_is_told(tmp_path, case):
    records, questions = CASES[case]
    async with computing(tmp_path, *records, streams=STEP) as ask:
        await check(ask, *questions)


async def test_a_bag_that_was_always_there_is_found_by_the_detector(tmp_path):
    async with computing(tmp_path, FIXED, scenery("suitcase", 0, 100), every_route=True) as ask:
        await check(ask, ("is the bag still there", True, "a bag was seen"))


async def test_it_is_the_thing_of_the_question_before(tmp_path):
    async with computing(tmp_path, FIXED, COURIER, DELIVERED, THIEF, STOLEN) as ask:
        await check(ask, ("did the parcel come and is it still there", True, "has not been taken"), at=50)
        talk = ("was the parcel taken", True, ""), ("when?", None, "1:00"), ("who?", None, "someone in black")
        await check(ask, *talk, conversation="ours")
