"""Answers over motion that has no name, scenery, and a camera that moves."""

import pytest

from tests.query.computed.rig import UNKNOWN, check, computing
from tests.query.street import LEFT, MIDDLE, RIGHT, activity, scenery, seen, stirred, watched

FIXED = watched(0, 100, camera="fixed")
KERB = {"cam": {"zones": {"kerb": [(0.7, 0), (1, 0), (1, 1), (0.7, 1)]}}}
PEOPLE = [seen("person", 10, 15, "red"), seen("person", 12, 16, "blue"), seen("person", 30, 35, "black")]

CASES = {
    "something moved": (
        [FIXED, activity(5, 9)],
        [
            ("Was there an animal?", UNKNOWN, "Something moved at 0:05, and I can't tell what."),
            ("Did anyone come?", UNKNOWN, "Something moved"),
            ("How many cars passed?", UNKNOWN, "Something moved"),
            ("Who came?", UNKNOWN, "Something moved"),
            ("Was there any motion?", True, "0:05"),
            ("Did anything come?", True, "0:05"),
            ("Was there a chair?", UNKNOWN, "can miss such a thing"),
            ("Did anyone come after 0:20?", False, "nobody"),
            ("Was anyone at the kerb?", False, "nobody"),
            ("Is anyone there now?", False, "nobody"),
        ],
    ),
    "an animal beside a parked car": (
        [FIXED, activity(5, 9, "animal"), scenery("car", 0, 100)],
        [
            ("Was there an animal?", True, "an animal"),
            ("When did the animal come past?", None, "0:05"),
            ("What set the camera off?", None, "An animal"),
            ("Was there a cat?", UNKNOWN, "An animal moved at 0:05, and I can't tell which kind."),
            ("Was there a pet?", UNKNOWN, "which kind"),
            ("Did anyone come?", False, "nobody"),
            ("Is the car still there?", True, "car"),
            ("How many cars are there?", 1, "car"),
            ("How many cars arrived?", 0, "No car arrived."),
            ("Did my car move?", False, "the car did not move"),
        ],
    ),
    "animals that are only patches of motion": (
        [FIXED, activity(5, 9, "animal"), seen("dog", 20, 25, "brown")],
        [
            ("How many animals were there?", UNKNOWN, "Animals were seen at 0:05 and 0:20, and I can't tell how many."),
            ("Were there more than two animals?", UNKNOWN, "how many"),
            ("How many times did an animal come?", 2, ""),
            ("Was there an animal?", True, "at least one animal was seen at 0:05 and 0:20"),
            ("What animals were there?", None, "An animal that I can't name"),
        ],
    ),
    "a vehicle that may be one more car": (
        [FIXED, activity(5, 9, "vehicle"), seen("car", 20, 25, "red"), seen("person", 30, 35, "blue")],
        [
            ("How many cars passed?", UNKNOWN, "I counted 1, but there may have been more. A vehicle moved at 0:05"),
            ("How many cars passed after 0:10?", 1, "car"),
            ("How many people came?", 1, "person"),
        ],
    ),
    "what moved beside a car is not that car": (
        [FIXED, activity(5, 9), scenery("car", 0, 100)],
        [("Did my car move?", False, "did not move"), ("Did a car come?", UNKNOWN, "Something moved")],
    ),
    "scenery that was found late": (
        [FIXED, scenery("car", 40, 100)],
        [("Did a car arrive?", False, "no car arrived"), ("Was there any motion?", False, "nothing")],
    ),
    "a car that stood there and drove off": (
        [FIXED, seen("car", 0, 60, "red")],
        [("How many cars arrived?", 0, "No car arrived."), ("Did the car leave?", True, "left")],
    ),
    "scenery that was found late and drove off": (
        [FIXED, stirred("car", 20, 60, 70)],
        [
            ("How many cars arrived?", 0, "No car arrived."),
            ("When did the car arrive?", UNKNOWN, "there all along"),
            ("When did the car move?", None, "1:00"),
            ("Did the car move before 0:50?", False, "did not move"),
            ("Was there any motion before 0:50?", False, "nothing"),
            ("Was there a car before 0:50?", True, "car"),
            ("Did a car come to the kerb?", True, "1:01"),
            ("What happened?", None, "At 1:00, a car started to move"),
        ],
    ),
    "a car that came after one that was parked": (
        [FIXED, stirred("car", 20, 60, 70), seen("car", 80, 90, "red")],
        [("When did the first car arrive?", None, "1:20"), ("How many cars arrived?", 1, "1:20")],
    ),
    "a sleeper who got up": (
        [FIXED, stirred("person", 10, 60, 70)],
        [("Did anyone come?", False, "nobody"), ("Was anyone there before 0:50?", True, "someone")],
    ),
    "a still figure": (
        [FIXED, scenery("person", 0, 100)],
        [
            ("Is anyone there?", UNKNOWN, "it may be a picture, or someone asleep"),
            ("Is it empty?", UNKNOWN, "someone asleep"),
            ("How many people are there?", UNKNOWN, "someone asleep"),
            ("Did anyone come?", False, "one figure that never moved"),
            ("Was there any motion?", False, "nothing"),
            ("Was there a dog?", False, "No, no dog was seen."),
        ],
    ),
    "people among still figures": (
        [FIXED, scenery("person", 0, 100), scenery("person", 1, 100, LEFT), *PEOPLE],
        [("How many people were there?", 3, "two figures that never moved")],
    ),
    "a figure that was just seen": (
        [FIXED, scenery("person", 96, 100), seen("person", 80, 100, "red", present=True)],
        [
            ("How many people are there now?", UNKNOWN, "no movement yet"),
            ("How many people were there?", UNKNOWN, "no movement yet"),
            ("How many people came?", 1, ""),
        ],
    ),
    "a figure that has stood for long": (
        [FIXED, scenery("person", 0, 100), seen("person", 80, 100, "red", present=True)],
        [("How many people are there now?", 1, "never moved")],
    ),
    "a screen": (
        [FIXED, scenery("person", 0, 100, on_screen=True)],
        [("Is anyone there?", False, "on a screen"), ("How many people were there?", 0, "on a screen")],
    ),
    "a bag was left": (
        [FIXED, activity(5, 9, "bag", "left", (MIDDLE,))],
        [
            ("Was there a bag?", True, "a bag was left at 0:05"),
            ("Was a bag left?", True, "a bag was left at 0:05"),
            ("Did a bag leave?", UNKNOWN, "A bag was left"),
            ("Was there a suitcase?", UNKNOWN, "A bag was left"),
            ("Is there a bag now?", True, "has not been taken"),
            ("Was there a suitcase after 0:50?", UNKNOWN, "A bag was left at 0:05"),
            ("Was there a bag after 0:50?", True, "a bag was left at 0:05"),
            ("Did anyone come?", False, "nobody"),
        ],
    ),
    "a bag was left and taken": (
        [FIXED, activity(5, 9, "bag", "left", (MIDDLE,)), activity(30, 35, "bag", "taken", (MIDDLE,))],
        [
            ("Is there a bag now?", False, "a bag was taken at 0:30"),
            ("Was there a suitcase after 0:50?", UNKNOWN, "can miss such a thing"),
        ],
    ),
    "no background": (
        [watched(0, 100)],
        [
            ("Was there any motion?", UNKNOWN, "nothing that the detector knows"),
            ("Did anything come?", False, "nothing that the detector knows"),
            ("Did anyone come?", False, "No, nobody was seen."),
        ],
    ),
    "a moving camera": (
        [watched(0, 100, camera="moving"), *PEOPLE],
        [
            ("How many people were there?", 2, "The camera moves"),
            ("How many people passed?", 2, "at once"),
            ("How many visits were there?", 2, "at once"),
            ("Were there more than two people?", UNKNOWN, "The camera moves"),
            ("Was anyone there?", True, "at least two people"),
            ("How many times was someone seen?", 3, ""),
        ],
    ),
    "a camera that moved while nobody was there": (
        [watched(0, 50, camera="fixed"), watched(50, 100, camera="moving"), *PEOPLE],
        [("How many people were there?", 3, "Three people")],
    ),
}


@pytest.mark.parametrize("case", CASES)
async def test_what_was_seen_decides_between_yes_no_and_unknown(tmp_path, case):
    records, questions = CASES[case]
    async with computing(tmp_path, *records, streams=KERB) as ask:
        await check(ask, *questions)


async def test_a_doubt_shows_its_picture_and_is_not_known_before_its_time(tmp_path):
    moved = activity(50, 54, path=(LEFT, RIGHT))
    async with computing(tmp_path, FIXED, moved, streams=KERB) as ask:
        (evidence,) = (await ask("Did anyone come?")).evidence
        assert (evidence.kind, evidence.offset) == ("activity", 50) and moved[0].picture in evidence.frame
        assert (await ask("Did anyone come?", at=40)).value is False
        assert (await ask("Is anyone at the kerb?", at=53)).status == "unknown"
        assert (await ask("Is anyone at the kerb?", at=51)).value is False


async def test_who_walks_in_the_first_frame_is_never_denied(tmp_path):
    async with computing(tmp_path / "first", watched(0, 0.4), scenery("person", 0, 0.4)) as ask:
        assert (await ask("Is anyone there?")).status == "unknown"
    async with computing(tmp_path / "then", FIXED, seen("person", 0, 9, "red")) as ask:
        assert [(await ask("Is anyone there?", at=at)).value for at in (0.2, 0.4, 2)] == [True] * 3


async def test_a_summary_tells_of_activity_and_not_of_scenery(tmp_path):
    records = FIXED, activity(5, 9, "animal"), activity(20, 24, "bag", "left", (LEFT,)), scenery("person", 0, 100)
    async with computing(tmp_path, *records) as ask:
        assert (
            await ask("What happened?")
        ).answer == "At 0:05, an animal passed from left to right. At 0:20, a bag was left."


async def test_an_animal_that_moved_may_be_one_that_the_detector_does_not_know(tmp_path):
    async with computing(tmp_path, FIXED, activity(5, 9, "animal")) as ask:
        await check(ask, ("Was there a fox?", UNKNOWN, "0:05"), ("Was there a fox after 0:20?", False, ""))
