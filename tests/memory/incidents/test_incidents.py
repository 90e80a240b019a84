from dataclasses import replace

from framelore.memory.identity.corrections import mark_wrong, teach_name
from framelore.memory.incidents.incidents import incident_of
from framelore.memory.incidents.wording import describe, headline
from tests.memory.incidents.porch import DOOR, at, caller, passer, porch, walk
from tests.memory.stored import watched
from tests.memory.story import STREAM, T0, caption, happened, visit

DARK = {"attributes": {"top": "black", "bottom": "blue"}}


async def test_a_visit_is_told_by_its_way_its_zone_and_its_length_and_by_no_caption(tmp_path):
    records = (
        caller("person_a", 10, **DARK),
        passer("car_a", 60, attributes={"colour": "red"}),
        [caption("A sink.", 11)],
    )
    async with porch(tmp_path, *records, zones={"front_door": DOOR}) as told:
        assert await told() == [
            "Someone in a dark top came from the right to the front door, stayed there for 6 s, and left to the left.",
            "A red car passed the front door from left to right.",
        ]
        assert await told(at=15) == [
            "Someone in a dark top came from the right to the front door and is still there after 5 s."
        ]
        assert await told(at=9) == []


async def test_scenery_and_what_is_carried_are_no_news(tmp_path):
    parked = visit("car_a", 0, 500, scenery=True, stationary=True, present=True)
    cup, bag = visit("cup_a", 30, 40, stationary=True), passer("handbag_a", 100)
    async with porch(tmp_path, parked, cup, passer("person_a", 100), bag, passer("kite_a", 200)) as told:
        assert await told() == ["Someone passed from left to right.", "Something passed from left to right."]
        carrier = await incident_of(told.store, STREAM, T0 + 101, record=bag[0].id)
        assert [one.label for one in carrier.movements] == ["person"]
        assert await incident_of(told.store, STREAM, T0 + 101, record=parked[0].id) is None


async def test_what_was_left_is_put_down_to_someone_only_where_they_were_alone(tmp_path):
    first, second, third = caller("person_a", 10), caller("person_b", 100), passer("person_c", 103)
    left, taken = (
        happened("left", 17, 19, "parcel", [first]),
        happened("taken", 107, 109, None, [second, third], at(0.5)),
    )
    async with porch(tmp_path, first, second, third, left, taken, zones={"door": DOOR}) as told:
        delivery, theft = await told()
        assert delivery.endswith("stayed there for 6 s, left a parcel behind, and went off to the left.")
        assert theft.endswith("Something was taken at the door.")
        assert "took" not in theft
        assert headline((await told.found())[0]) == "Someone, and a parcel left"
        assert "parcel" not in (await told(at=18))[0]
        one = await incident_of(told.store, STREAM, T0 + 104, record=third[0].id)
        assert "came from the right" not in describe(one, told.settings.stream(STREAM))


async def test_a_car_that_parks_and_later_goes_is_two_incidents_whatever_is_read(tmp_path):
    path = walk((10, 0.05), (14, 0.5)) | {3000: at(0.55)} | walk((9000, 0.6), (9003, 0.95))
    async with porch(tmp_path, visit("car_a", 10, 9003, path)) as told:
        came, went = "A car came from the left and parked.", "A car started to move and left to the right."
        assert await told() == [came, went]
        assert (await told(100, 8000), await told(8000)) == ([], [went])


async def test_a_crowd_is_told_together_and_a_busy_view_is_cut_alike_in_every_window(tmp_path):
    async with porch(tmp_path, *(passer(f"car_{n}", 2 * n, 5) for n in range(700))) as told:
        whole = await told.found()
        assert [round(one.start - T0) for one in whole] == [0, 300, 600, 900, 1200]
        assert [one.id for one in await told.found(1000, 1001)] == [whole[3].id]
        assert (await told(1000, 1001)) == ["Cars passed for 5 min from left to right."]


async def test_those_whom_words_cannot_tell_apart_are_counted_together_and_grey_is_no_colour(tmp_path):
    grey = {"attributes": {"top": "grey", "bottom": "grey"}}
    pair, crowd = (
        [passer("person_a", 10, **grey), passer("person_b", 11)],
        [caller(f"person_{n}", 60 + 3 * n) for n in range(5)],
    )
    async with porch(tmp_path, *pair, *crowd, happened("moved", 62, 70)) as told:
        assert await told() == [
            "Two people passed from left to right.",
            "People were there for 20 s, up to three at once.",
        ]


async def test_corrections_hold_and_who_comes_back_is_one_visitor(tmp_path):
    ghost, again = passer("person_b", 200), visit("person_a", 30, 34, walk((30, 0.05), (34, 0.95)))
    async with porch(tmp_path, caller("person_a", 10), again, ghost) as told:
        await teach_name(told.store, "person_a", "Ada")
        await mark_wrong(told.store, ghost[0].id)
        (text,) = await told()
        assert text.startswith("Ada came from the right")
        assert text.endswith("and left to the right.")


async def test_less_is_claimed_of_a_camera_that_moves_or_a_recording_that_ends(tmp_path):
    shaken = replace(watched(T0, T0 + 50, stream=STREAM), camera="moving")
    records = [shaken, watched(T0 + 50, T0 + 108, stream=STREAM)], caller("person_a", 10)
    async with porch(tmp_path, *records, visit("person_b", 100, 108, present=True), zones={"door": DOOR}) as told:
        assert await told() == [
            "Someone was seen, stayed for 8 s, and went out of sight.",
            "Someone was seen and was still there after 8 s.",
        ]


async def test_patches_of_motion_are_not_counted(tmp_path):
    async with porch(tmp_path, happened("moved", 10, 20, "animal"), happened("moved", 12, 18, "animal")) as told:
        assert await told() == ["One or more animals moved about for 10 s."]


async def test_nobody_is_said_to_have_left_while_nothing_was_watched(tmp_path):
    stays, returns = (caller(name, start, carried_over=True) for name, start in (("person_a", 10), ("person_b", 100)))
    sight = [
        watched(T0 + a, T0 + b, gap, stream=STREAM) for a, b, gap in ((0, 18, None), (18, 99, "shed"), (99, 200, None))
    ]
    async with porch(tmp_path, stays, returns, sight) as told:
        assert await told() == [
            "Someone came from the right and was still there when watching stopped.",
            "Someone came from the right, stayed for 8 s, and left to the left.",
        ]
