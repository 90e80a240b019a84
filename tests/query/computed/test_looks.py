"""Where the colours counted from pixels and the vectors of crops both have a say."""

import numpy as np
import pytest

from framelore.ingest.types.observations import Crop, record_id
from tests.query.computed.rig import UNKNOWN, check, computing
from tests.query.street import MIDDLE, scenery, seen, watched
from tests.scripted import word_vectors


def with_crop(records, *shows):
    """Its vector lies between those of these phrases."""
    one, vector = records[0], word_vectors(shows).sum(axis=0)
    when = {"id": record_id(Crop, "cam", one.start), "stream": "cam", "start": one.start, "end": one.start}
    return [*records, Crop(**when, sighting=one.id, box=MIDDLE, picture="", vector=vector / np.linalg.norm(vector))]


@pytest.mark.parametrize(
    ("pixels", "crop", "told"),
    [
        ("grey", ["grey"], "a grey top"),
        ("grey", ["brown"], "a brown top"),
        ("grey", ["brown", "green"], "can't make out"),
        ("black", ["green", "blue"], "can't make out"),
        ("red", ["red", "orange"], "a red top"),
    ],
)
async def test_grey_pixels_may_be_any_muted_colour_and_a_doubtful_one_is_not_told(tmp_path, pixels, crop, told):
    person = with_crop(seen("person", 10, 20, pixels, "person_a"), *crop)
    async with computing(tmp_path, watched(0, 100), person) as ask:
        assert told in (await ask("what colour was the top of the person")).answer


@pytest.mark.parametrize(("shows", "count"), [("traffic cone", 1), ("person's head", UNKNOWN)])
async def test_a_figure_that_was_just_seen_holds_up_a_count_only_if_it_looks_like_a_person(tmp_path, shows, count):
    records = with_crop(scenery("person", 96, 100), shows), seen("person", 80, 100, "red", present=True)
    async with computing(tmp_path, watched(0, 100, camera="fixed"), *records) as ask:
        await check(ask, ("How many people are there now?", count, "figure"))
