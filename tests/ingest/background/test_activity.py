import cv2
import numpy as np
import pytest

from framelore.ingest.types.images import from_jpeg
from framelore.ingest.types.observations import Activity, Picture, Retraction, Sighting
from framelore.models.client import ModelError
from framelore.models.skills import Box
from tests.ingest.background.outdoors import ANIMALS, WALK, WEATHER, animal, painted
from tests.ingest.background.yard import GINGER, SCREEN, Yard, image_vectors
from tests.ingest.stage import Actor

FOX = animal(WALK, colour=GINGER)


def fails(*arguments):
    raise ModelError("the worker died")


async def test_what_crosses_undetected_is_one_activity_with_its_path_and_picture():
    yard = await Yard(effects=[FOX]).play(0, 12)
    (fox,) = yard.all(Activity)
    assert (fox.text, fox.kind, fox.name, fox.ongoing) == ("an animal moved", "moved", "animal", False)
    assert (fox.start, fox.end) == pytest.approx((2.2, 8.8), abs=0.3)
    assert fox.path[0].box.left < 0.05 < 0.95 < fox.path[-1].box.right
    (picture,) = yard.all(Picture)
    assert image_vectors([from_jpeg(picture.jpeg)])[0] == pytest.approx(fox.vector, abs=0.1)
    assert not yard.all(Sighting)


async def test_it_is_told_while_it_goes_on_and_has_no_name_unless_the_embedder_is_sure():
    yard = await Yard(effects=[animal(WALK)]).play(0, 5)
    (thing,) = await yard.now(Activity)
    assert (thing.text, thing.name, thing.ongoing, thing.end) == ("something moved", None, True, 4.8)


async def test_as_of_a_time_it_has_only_the_path_until_then():
    (fox,) = (await Yard(effects=[FOX]).play_all(10)).all(Activity)
    early = fox.as_of(5)
    assert (early.end, early.ongoing) == (5, True)
    assert early.path[-1].box.right < 0.5
    assert fox.as_of(1) is None


@pytest.mark.parametrize("name", ANIMALS)
async def test_an_animal_is_activity(name):
    how, weather, fps = ANIMALS[name]
    yard = await Yard(effects=[animal(**{"colour": GINGER, **how}), *weather]).play_all(10, fps)
    assert {round(np.median([box.bottom for _, box in one.path]), 1) for one in yard.all(Activity)} in ({0.8}, {1})
    assert len(yard.texts) == 1 or name == "grey", "only one that has the ground's colour is lost on the way"


@pytest.mark.parametrize("name", WEATHER)
async def test_weather_and_light_are_not(name):
    yard = await Yard(effects=WEATHER[name]).play_all(10)
    assert yard.texts == []
    assert yard.cameras == [("fixed", 0)]


async def test_what_stirs_in_place_for_ever_does_not_hold_back_what_is_settled():
    flag = animal([(second, 0.5 + 0.03 * (second % 2)) for second in range(1, 30)])
    yard = await Yard(effects=[flag]).play(0, 25)
    assert yard.texts == []
    assert yard.sight.settled > 9


async def test_what_the_detector_names_is_no_activity():
    yard = await Yard(Actor("person", WALK)).play_all(10)
    assert len(yard.all(Sighting)) == 1
    assert not any(isinstance(record, Activity) for record in yard.told)


@pytest.mark.parametrize(("named_at", "texts"), [(3.5, []), (7, ["something moved"])])
async def test_a_sighting_takes_the_place_of_activity_unless_that_has_lasted(named_at, texts):
    walker = Actor("person", [(2, 0), (12, 1)])
    yard = await Yard(walker, sees=lambda time, found: found * (time >= named_at)).play_all(13)
    assert len(yard.all(Sighting)) == 1
    assert yard.texts == texts
    (first, *_) = (record for record in yard.told if isinstance(record, Activity))
    assert ({first.id, first.picture} <= {r.id for r in yard.told if isinstance(r, Retraction)}) == (not texts)


async def test_what_moves_on_a_screen_is_no_activity():
    screen = Actor("tv", [(0, 0.5, 0.7), (20, 0.5, 0.7)], SCREEN, size=(0.6, 0.5))
    film = animal([(3, 0.3), (7, 0.7)], colour=(250, 250, 250))
    options = {"lens": lambda time, image: painted(image, time, [film])}
    assert (await Yard(screen, **options).play_all(10)).texts == []
    assert (await Yard(screen, **options, sees=lambda time, found: []).play_all(10)).texts == ["something moved"]


async def test_it_goes_without_a_name_when_the_embedder_fails():
    (fox,) = (await Yard(effects=[FOX], embed_images=fails).play_all(10)).all(Activity)
    assert (fox.text, fox.vector) == ("something moved", None)


async def test_it_is_closed_even_if_it_ends_while_the_detector_fails():
    yard = Yard(effects=[FOX], sees=lambda time, found: fails() if 5 < time < 13 else found)
    (fox,) = (await yard.play(0, 16)).all(Activity)
    assert not fox.ongoing


async def test_a_gap_ends_it_and_what_follows_is_another():
    yard = await Yard(effects=[FOX]).play_all(5)
    yard.keep(await (await yard.play(6, 10)).sight.flush())
    before, after = yard.all(Activity)
    assert (before.end, before.ongoing) == (4.8, False)
    assert after.start >= 6


async def test_more_things_than_the_embedder_has_time_for_are_all_told():
    runs = [animal([(n + 1, 0), (n + 3, 1)], colour=GINGER, y=0.2 + 0.3 * (n % 3)) for n in range(24)]
    yard = await Yard(effects=runs).play_all(28)
    assert len(yard.texts) == len(runs) > yard.calls("embed_images")


async def test_nothing_is_seen_under_a_mask_and_the_rest_still_is():
    def masked(time, image):
        image[:, : image.shape[1] * 7 // 10] = 0
        return image

    (fox,) = (await Yard(effects=[FOX], lens=masked).play_all(10)).all(Activity)
    assert min(box.left for _, box in fox.path) > 0.68


async def test_a_new_frame_size_is_no_activity_and_the_watch_goes_on():
    yard = Yard(effects=[FOX], lens=lambda time, image: cv2.resize(image, (320, 240)) if time >= 1 else image)
    assert (await yard.play_all(10)).texts == ["an animal moved"]


@pytest.mark.parametrize("size", [(2, 2), (16, 16), (4000, 2), (2, 600), (1920, 120)])
async def test_a_frame_of_any_shape_is_taken(size):
    def lens(time, image):
        return cv2.resize(np.roll(image, round(40 * max(time - 4, 0)), axis=1), size, interpolation=cv2.INTER_AREA)

    yard = await Yard(effects=[animal([(1, 0), (4, 1)], 0.3)], lens=lens).play_all(6)
    assert all(one.gap is None for one in yard.coverage.values())
    assert all(Box(*np.clip(box, 0, 1)) == box for one in yard.all(Activity) for _, box in one.path)
