"""What is so at an instant: each condition of the question is heeded, and what can't be seen is unknown."""

from framelore.models.skills import Box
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


async def test_someone_who_has_not_stopped_is_not_said_to_be_absent(tmp_path):
    async with computing(tmp_path, watched(0, 200), seen("person", 10, 20, "red")) as ask:
        await check(ask, ("anyone waiting atm?", UNKNOWN, "I see one person"), at=15)
        await check(ask, ("anyone waiting atm?", False, "nobody"), ("is a car moving", False, "is moving"), at=100)


async def test_going_away_from_the_camera_is_a_direction_and_no_departure(tmp_path):
    near, middle, far = (Box(0.4, feet - 0.3, 0.6, feet) for feet in (0.9, 0.7, 0.5))
    goes, turns = (
        seen("person", 10, 16, "red", path=(near, middle, far)),
        seen("car", 30, 36, "red", path=(middle, near, far)),
    )
    async with computing(tmp_path, watched(0, 200), goes, turns) as ask:
        await check(ask, ("is he heading away from the camera?", True, "went away from"), at=15)
        await check(
            ask,
            ("did he come towards the camera", False, "went away from"),
            ("did the car drive towards us", UNKNOWN, "can't tell"),
            ("did he walk away", True, "left"),
            ("roughly how long was he there", 6, ""),
            ("at its busiest how many people were in shot together", 1, ""),
            ("whats the most cars you had in view at once", 1, ""),
        )
