"""Whom and where a question is about: places, lines, roles, names, and those of the answer before."""

import pytest

from framelore.memory.identity.corrections import merge, teach_name
from tests.query.computed.rig import UNKNOWN, check, computing
from tests.query.street import LEFT, MIDDLE, RIGHT, START, activity, seen, watched

WHOLE, RIGHT_END = [(0, 0), (1, 0), (1, 1), (0, 1)], [(0.7, 0), (1, 0), (1, 1), (0.7, 1)]
VISITS = (
    watched(0, 200),
    seen("person", 10, 40, "red", "person_a"),
    seen("person", 60, 63, "black", "person_b", path=(RIGHT, MIDDLE, LEFT)),
    seen("person", 100, 110, "red", "person_a"),
)
YARD = watched(0, 200, "yard"), seen("person", 20, 25, "blue", "person_y", stream="yard")


async def test_no_word_is_dropped_or_misread(tmp_path):
    async with computing(tmp_path, *VISITS, streams={"cam": {"zones": {"driveway": RIGHT_END}}}) as ask:
        await check(
            ask,
            ("how many were in the kitchen", UNKNOWN, "A zone of that name would tell"),
            ("how long was he sitting", UNKNOWN, ""),
            ("who was outside the driveway", UNKNOWN, ""),
            ("did the postman come", UNKNOWN, "can't tell whether one was a postman"),
            ("when did the person in black leave", None, "1:03"),
            ("was anyone in the driveway zone", True, "in the driveway"),
            ("was she wearing a veil when talking", UNKNOWN, ""),
        )


async def test_a_name_swallows_no_word(tmp_path):
    records = (
        watched(0, 60, "visitor"),
        *(seen("person", t, t + 5, "red", "person_a", stream="visitor") for t in (5, 30)),
    )
    async with computing(tmp_path, *records, streams={"visitor": {"zones": {"A": [(0, 0), (1, 0), (1, 0.1)]}}}) as ask:
        await check(
            ask,
            ("did the first visitor come back", True, "0:30"),
            ("did a person appear", True, ""),
            ("was a person in A", False, ""),
        )


async def test_a_place_that_is_no_zone_is_the_whole_view_only_of_a_lone_stream_without_zones(tmp_path):
    question = "how many people were in the kitchen"
    async with computing(tmp_path, *VISITS, *YARD, streams={"yard": {"zones": {"lawn": WHOLE}}}) as ask:
        await check(ask, (question, 2, "That is for the whole view: no zone is called “kitchen”."), streams=["cam"])
        for streams in (["yard"], ["cam", "yard"]):
            await check(ask, (question, UNKNOWN, "A zone of that name would tell"), streams=streams)
        await check(ask, ("was a dog in the kitchen", False, "no dog"))


async def test_crossings_are_counted_by_direction_and_only_where_the_line_is(tmp_path):
    door = {"lines": {"door": {"points": [(0.7, 1), (0.7, 0)]}}, "zones": {"porch": WHOLE}}
    async with computing(tmp_path, *VISITS, *YARD, streams={"cam": door}) as ask:
        await check(
            ask,
            ("how many times did someone go in", 2, ""),
            ("how many went in", 1, "in two visits"),
            ("how many people went out", 1, "crossing door (out)"),
            ("how many people crossed the door", 2, ""),
            ("did a dog go in", False, ""),
            ("did anyone go in on the yard camera", UNKNOWN, "No zone or line is called “door” on yard"),
            ("was anyone in the porch on the yard camera", UNKNOWN, ""),
        )
        await check(ask, ("did anyone go in", UNKNOWN, "A line or a zone there would tell"), streams=["yard"])


async def test_any_person_counts_for_a_role_and_the_answer_says_so(tmp_path):
    async with computing(tmp_path, *VISITS) as ask:
        await check(
            ask,
            ("did a stranger come", True, "Any person counts for “stranger”."),
            ("how many customers were there", 2, "Any person counts for “customer”."),
            ("was there an intruder after 2:00", False, ""),
        )


async def test_a_follow_up_keeps_the_individual_and_the_stream_and_not_the_moment(tmp_path):
    async with computing(tmp_path, *VISITS) as ask:
        await check(ask, ("who was there at 0:20, and how long did he stay", 30, "30 seconds"))
        await check(ask, ("was anyone there", True, ""), ("how long did he stay", UNKNOWN, "which"), conversation="a")


async def test_what_it_was_is_asked_of_that_animal_and_of_none_on_another_camera(tmp_path):
    records = (
        watched(0, 200, camera="fixed"),
        activity(5, 9, "animal"),
        YARD[0],
        seen("cat", 5, 9, "grey", stream="yard"),
    )
    async with computing(tmp_path, *records) as ask:
        await check(ask, ("was there an animal", True, ""), streams=["cam"], conversation="ours")
        answer = await ask("was it a cat or a fox", conversation="ours")
    assert (answer.status, {one.stream for one in answer.evidence}) == ("unknown", {"cam"})


@pytest.mark.parametrize("change", ["rename", "merge into", "merge from"])
async def test_a_conversation_follows_a_rename_and_a_merge(tmp_path, change):
    async with computing(tmp_path, *VISITS) as ask:
        await check(ask, ("when did person_b come", None, "1:00"), conversation="ours")
        if change == "rename":
            await teach_name(ask.store, "person_b", "Alice")
        else:
            await merge(ask.store, *("person_b", "person_a")[:: 1 if change == "merge into" else -1])
        count = 1 if change == "rename" else 3
        await check(ask, ("how many times was she there", count, ""), conversation="ours")


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("start", [0, -5 * 3600], ids=["after the night", "within it"])
async def test_a_night_of_which_at_most_eleven_seconds_were_watched_gets_no_no(tmp_path, start, live):
    async with computing(tmp_path, watched(start, start + 11, live=live), now=11) as ask:
        answer = await ask("did anyone come last night")
    assert answer.status == "unknown", answer.answer
    assert sum((gap.end - gap.start).total_seconds() for gap in answer.gaps) > 3600


async def test_a_window_that_only_partly_overlaps_gets_a_yes_but_no_no(tmp_path):
    async with computing(tmp_path, watched(0, 600, live=True), seen("dog", 5, 9, "red"), now=600) as ask:
        await check(
            ask,
            ("did anyone come between 7:00 and 8:10", UNKNOWN, "I wasn't watching from 07:00 to 08:00"),
            ("did a dog come between 7:00 and 8:10", True, "08:00"),
        )
        (gap,) = (await ask("did anyone come between 7:00 and 8:10")).gaps
    assert (gap.start.timestamp(), gap.end.timestamp()) == (START - 3600, START)


async def test_two_visits_are_compared_by_who_made_them(tmp_path):
    visits = [seen("person", at, at + 5, "red", who) for at, who in ((10, "a"), (30, "b"), (50, "a"))]
    async with computing(tmp_path, watched(0, 60), *visits) as ask:
        await check(
            ask,
            ("Are the first and the last visitor the same person?", True, ""),
            ("Was the fourth visitor the same as the first?", UNKNOWN, ""),
            ("How long was the gap between the first and the second visitor?", 15, ""),
            ("how many people came after the first 40 seconds", 1, ""),
        )
        await check(ask, ("Has this person been here before?", False, ""), at=32)
        await check(ask, ("Has this person been here before?", True, ""), at=52)


SHOP = (
    watched(0, 100),
    seen("person", 0, 100, "blue", "person_a", present=True),
    seen("person", 20, 35, "red", "person_b", path=(RIGHT, MIDDLE, LEFT)),
)


@pytest.mark.parametrize("who", ["the customer", "the visitor", "the guest", "my client", "he"])
async def test_one_person_whom_several_could_be_is_not_answered_for_them_all(tmp_path, who):
    async with computing(tmp_path, *SHOP) as ask:
        for question in (
            "how long did {} stay", "when was {} there", "did {} leave", "which way did {} go", "was {} in red",
            "what colour was the top of {}", "how many times did {} come", "was {} there the whole time",
            "did {} stay more than 1 minute", "is {} still there", "when was {} first seen", "did a car come after {}",
        ):  # fmt: skip
            await check(ask, (question.format(who), UNKNOWN, "Say which you mean" * (who != "he")))


async def test_what_holds_whoever_is_meant_is_answered(tmp_path):
    async with computing(tmp_path, *SHOP) as ask:
        await check(
            ask,
            ("when did the customer leave", None, "0:35"),
            ("did the customer come back", False, ""),
            ("how long did the customer in red stay", 15.0, ""),
            ("how long did the customers stay", 100.0, "in all"),
            ("how long were the people there", 100.0, "in all"),
            ("how long did the average customer stay", 57.5, "on average"),
            ("how long did the second customer stay", 15.0, ""),
        )


@pytest.mark.parametrize("who", ["cashier", "courier", "driver", "shop assistant", "worker"])
async def test_a_job_is_not_taken_for_whoever_was_there(tmp_path, who):
    async with computing(tmp_path, *SHOP) as ask:
        await check(ask, (f"how long was the {who} there", UNKNOWN, ""), (f"did the {who} leave", UNKNOWN, ""))


async def test_a_track_that_broke_at_a_line_leaves_its_count_unknown(tmp_path):
    door = {"lines": {"door": {"points": [(0.7, 1), (0.7, 0)]}}}
    beyond = MIDDLE._replace(left=0.7, right=0.9)
    parts = seen("person", 150, 154, "red", path=(LEFT, MIDDLE)), seen("person", 160, 164, "red", path=(beyond, RIGHT))
    async with computing(tmp_path, *VISITS, *parts, streams={"cam": door}) as ask:
        await check(
            ask,
            ("how many times did someone go in", UNKNOWN, "I counted 2, but there may have been more"),
            ("did anyone go in after 2:00", UNKNOWN, "I lost track at the line at 2:34"),
            ("did anyone go in", True, ""),
            ("how many people went out", 1, ""),
            ("did a dog go in", False, ""),
        )
