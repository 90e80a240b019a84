"""What is so at an instant: each condition of the question is heeded, and what can't be seen is unknown."""

from tests.query.computed.rig import UNKNOWN, check, computing
from tests.query.street import seen, watched


async def test_being_alone_and_a_length_of_stay_are_heeded(tmp_path):
    people = seen("person", 10, 90, "red", "person_a"), seen("person", 60, 80, "blue", "person_b")
    async with computing(tmp_path, watched(0, 200), *people) as ask:
        await check(
            ask,
            ("is the person alone", True, "nobody else"),
            ("is anyone there for less than 5 seconds", False, "such a length of time"),
            ("is anyone there for more than 5 seconds", True, ""),
            at=40,
        )
        await check(ask, ("is the person alone", UNKNOWN, "were in view at the same time"), at=70)
        await check(ask, ("is the person alone", UNKNOWN, ""), at=150)


async def test_a_supposed_colour_must_be_that_of_all_and_must_be_known(tmp_path):
    cars = seen("car", 10, 50, "red"), seen("car", 20, 50, "white"), seen("car", 100, 150, "grey", monochrome=True)
    async with computing(tmp_path, watched(0, 200), *cars) as ask:
        await check(ask, ("are all the cars red", True, ""), at=15)
        await check(ask, ("are all the cars red", False, ""), at=30)
        await check(
            ask,
            ("is the car red", UNKNOWN, "don't have the colour"),
            ("was the last car red", UNKNOWN, "don't have the colour"),
            at=120,
        )


async def test_a_view_in_which_nothing_is_tracked_is_not_said_to_be_empty(tmp_path):
    async with computing(tmp_path, watched(0, 200), streams={"cam": {"stages": ["key_frames"]}}) as ask:
        await check(ask, ("when was it empty", UNKNOWN, "switched off"))
