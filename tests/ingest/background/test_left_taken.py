import pytest

from framelore.ingest.types.images import from_jpeg
from framelore.ingest.types.observations import Activity, Sighting
from framelore.models.client import ModelError
from framelore.models.skills import Box
from tests.ingest.background.outdoors import WEATHER, oval
from tests.ingest.background.yard import (
    CARDBOARD,
    LOOKS,
    SLATE,
    STEP,
    Yard,
    caller,
    image_vectors,
    parcel_to_all,
    patch,
)
from tests.ingest.stage import BLUE, Actor


@pytest.mark.parametrize("weather", [[], WEATHER["breeze"], WEATHER["drizzle"], WEATHER["light snow"]])
async def test_a_parcel_is_left_and_later_taken_with_time_picture_and_who_was_there(weather):
    yard = await Yard(caller(5), caller(15), effects=[patch(STEP, CARDBOARD, 5, 15), *weather]).play_all(21)
    assert yard.texts == ["a parcel was left", "a parcel was taken"]
    for event, visit, at in zip(yard.all(Activity), yard.all(Sighting), (5, 15), strict=True):
        assert at + 1 <= event.start <= at + 2
        assert event.sightings == (visit.id,)
        assert event.path[0].box == pytest.approx(STEP, abs=0.02)
        assert image_vectors([from_jpeg(yard.records[event.picture].jpeg)]).argmax() == list(LOOKS).index("parcel")
        assert event.as_of(event.start) is None, "it is known only once the place has stayed so"
        assert event.as_of(event.end) is event


async def test_a_parcel_is_left_in_the_dark():
    options = {
        "lens": lambda time, image: image // 3,
        "embed_images": lambda ones: image_vectors([3 * i for i in ones]),
    }
    yard = await Yard(caller(5), effects=[patch(STEP, CARDBOARD, 5)], **options).play_all(11)
    assert yard.texts == ["a parcel was left"]


async def test_a_parcel_that_was_there_from_the_start_is_taken():
    assert (await Yard(caller(5), effects=[patch(STEP, CARDBOARD, 0, 5)]).play_all(11)).texts == ["a parcel was taken"]


async def test_passing_a_parcel_neither_leaves_nor_takes_it():
    yard = await Yard(caller(5), caller(15), effects=[patch(STEP, CARDBOARD, 5)]).play_all(21)
    assert yard.texts == ["a parcel was left"]


def shade(time, image):
    return image * (1 - 0.5 * oval(image, 0.42 if time < 5 else 0.55, 0.7, 0.1, 0.15, 2))


def door(time, image):
    return patch(Box(0.45, 0.35, 0.55, 0.7), SLATE if time < 5 else (250, 250, 240))(time, image)


@pytest.mark.parametrize(
    ("actor", "effects"),
    [
        (Actor("car", [(0, 0.5), (5, 0.5), (8, 1.2)], BLUE, size=(0.3, 0.3)), []),
        (Actor("person", [(0, 0.5), (5, 0.5), (8, 1.1)]), []),
        (caller(5), [door]),
    ],
    ids=["a parked car leaves", "someone in the first frame leaves", "a door is opened"],
)
async def test_other_lasting_changes_are_neither_whatever_the_embedder_says(actor, effects):
    yard = await Yard(actor, effects=effects, embed_images=parcel_to_all).play_all(14)
    assert yard.texts == []


async def test_a_shadow_that_moves_while_someone_is_there_is_neither():
    assert (await Yard(caller(5), effects=[shade]).play_all(14)).texts == []
    credulous = await Yard(caller(5), effects=[shade], embed_images=parcel_to_all).play_all(14)
    assert "a parcel was left" not in credulous.texts


LINGERER = Actor("person", [(5, 0), (7, 0.5), (13, 0.5), (15, 1)])


@pytest.mark.parametrize("parcel", [patch(STEP, CARDBOARD, 0, 4.5), patch(STEP, CARDBOARD, 4.5)], ids=["went", "came"])
@pytest.mark.parametrize("gap", ["outage", "failed", "no frames"])
async def test_what_changed_in_a_gap_is_not_put_down_to_whoever_is_there_after_it(gap, parcel):
    def sees(time, found):
        if 4 <= time < 9:
            raise ModelError("It is away.")
        return found

    yard = await Yard(LINGERER, effects=[parcel], sees=sees).play(3, 9 if gap == "failed" else 4)
    if gap == "outage":
        yard.keep(await yard.sight.flush())
    assert (await yard.play(9, 17)).texts == []


def carried_by(actor):
    def paint(time, image):
        box = actor.box(time)
        return patch(Box(box.left - 0.08, 0.55, box.left, 0.7), CARDBOARD)(time, image) if box else image

    return paint


async def test_who_is_there_when_watching_begins_does_not_take_what_they_carry():
    assert (await Yard(LINGERER, effects=[carried_by(LINGERER)]).play(9, 17)).texts == []


@pytest.mark.parametrize(
    ("first", "parcel", "told"),
    [
        ([(0, 0.5), (5, 0.5), (7, 1)], (4, 99), "a parcel was left"),
        ([(0, 0.5), (1, 0.5), (3, 1)], (0, 9), "a parcel was taken"),
        ([(0, 0.5), (14, 0.5)], (0, 9), "a parcel was taken"),
    ],
    ids=["they put it down", "another comes after them", "they are a poster"],
)
async def test_what_is_seen_beside_someone_who_was_there_from_the_start_is_told(first, parcel, told):
    later = [Actor("person", [(6, 1), (8, 0.66), (10, 0.66), (11, 1)])] * ("taken" in told)
    beside = patch(Box(0.58, 0.62, 0.66, 0.74), CARDBOARD, *parcel)
    assert (await Yard(Actor("person", first), *later, effects=[beside]).play_all(14)).texts == [told]
