"""Someone who comes where another just went, in like colours, may be that one."""

import numpy as np
import pytest

from tests.query.computed.rig import UNKNOWN, check, computing
from tests.query.street import LEFT, MIDDLE, RIGHT, seen, watched

DARK, DARKISH, RED = (np.array(one, np.float32) for one in ([1, 0], [0.9, 0.436], [0, 1]))
OUT, IN = (LEFT, MIDDLE, RIGHT), (RIGHT, MIDDLE, LEFT)
INSIDE = RIGHT._replace(left=0.7, right=0.9)


def went_and_came(start=30, palette=DARKISH, path=IN, taught=(None, None)):
    return (
        watched(0, 2000),
        seen("person", 10, 20, "black", "person_a", taught[0], path=OUT, palette=DARK),
        seen("person", start, start + 10, "black", "person_b", taught[1], path=path, palette=palette),
    )


async def test_no_answer_rests_on_their_being_two(tmp_path):
    async with computing(tmp_path, *went_and_came()) as ask:
        await check(
            ask,
            ("how many different people were there", UNKNOWN, "1 to 2 people"),
            ("how many people were there", UNKNOWN, "whoever came at 0:30"),
            ("were there at least two people", UNKNOWN, "1 to 2 people"),
            ("did the first person come back", UNKNOWN, "whoever came at 0:30"),
            ("when did the first person come back", UNKNOWN, "whoever came at 0:30"),
            ("did anyone come back", UNKNOWN, "whoever came at 0:30"),
            ("were the first and the second visitor the same person", UNKNOWN, "whoever came at 0:30"),
            ("how many times did the first person come", UNKNOWN, "whoever came at 0:30"),
            ("were there at least three people", False, ""),
            ("did the second person come back", False, ""),
            ("how many times did someone come", 2, ""),
        )
        await check(ask, ("how many different people were there", 1, ""), at=25)


@pytest.mark.parametrize(
    "other", [{"start": 70}, {"palette": RED}, {"path": OUT}, {"path": (INSIDE, LEFT)}, {"taught": ("Ann", "Bob")}]
)
async def test_a_later_time_other_colours_another_place_or_two_names_make_them_two(tmp_path, other):
    async with computing(tmp_path, *went_and_came(**other)) as ask:
        await check(ask, ("how many different people were there", 2, ""), ("did anyone come back", False, ""))


async def test_two_who_were_in_view_together_are_two(tmp_path):
    later = seen("person", 100, 110, "black", "person_a"), seen("person", 105, 115, "black", "person_b")
    async with computing(tmp_path, *went_and_came(), *later) as ask:
        await check(ask, ("how many different people were there", 2, ""))


async def test_one_doubt_among_many_makes_an_estimate(tmp_path):
    others = [seen("person", 100 * n, 100 * n + 5, "red", f"person_{n}") for n in range(1, 11)]
    async with computing(tmp_path, *went_and_came(), *others) as ask:
        await check(ask, ("how many different people were there", 12, "About twelve people"))


async def test_a_count_in_a_crowd_is_an_estimate_unless_all_were_in_view_at_once(tmp_path):
    crowd = [seen("person", 10 + n, 40, "red", f"person_{n}") for n in range(6)]
    async with computing(tmp_path, watched(0, 200), *crowd, seen("person", 100, 110, "red", "person_z")) as ask:
        await check(ask, ("how many different people were there", 7, "About seven people"))
        await check(ask, ("how many different people were there", 6, "Six people"), at=50)


async def test_either_of_two_who_went_may_be_the_one_who_came_however_many_follow(tmp_path):
    second = seen("person", 12, 18, "black", "person_c", path=OUT, palette=DARK)
    later = [seen("person", 100 + 5 * n, 102 + 5 * n, "red", f"person_{n}") for n in range(250)]
    async with computing(tmp_path, *went_and_came(), second, *later) as ask:
        await check(
            ask,
            ("did the first person come back", UNKNOWN, "whoever came at 0:30"),
            ("did the second person come back", UNKNOWN, "whoever came at 0:30"),
            ("how many different people were there", 253, "About 253"),
        )
