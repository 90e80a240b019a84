import cv2
import numpy as np
import pytest

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.probe import probe
from framelore.ingest.files.playback import play_file
from framelore.ingest.perception import RECORDING_CLOCK
from framelore.ingest.sight import Sight
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Retraction, ScreenText, Sighting
from framelore.memory.identity.gallery import MATCH_SIMILARITY, similarity
from tests.needs import footage

pytestmark = pytest.mark.real


async def sightings_in(clip, stretches, models, label=None):
    settings = StreamSettings(stages={"sightings"}, labels=label and [label])
    sight, records = Sight("yard", settings, models, RECORDING_CLOCK), []
    async for media in play_file(probe(footage(f"camera/{clip}.mp4")), 0, settings):
        if isinstance(media, Frame) and any(start <= media.time < end for start, end in stretches):
            records += [record async for batch in sight.see(media) for record in batch]
        elif isinstance(media, Frame):
            records += await sight.flush()
    records += await sight.flush()
    latest = {record.id: record for record in records if isinstance(record, Sighting | Retraction)}
    return sorted((r for r in latest.values() if isinstance(r, Sighting)), key=lambda sighting: sighting.start)


async def test_cars_seen_from_above_are_cars_with_their_colours(real_models):
    cars = await sightings_in("car-detection", [(4, 9.5), (14, 20)], real_models)

    assert [car.label for car in cars] == ["car"] * 3
    assert [cars[0].attributes["colour"], cars[2].attributes["colour"]] == ["white", "red"]
    assert (cars[0].start, cars[0].end) == pytest.approx((4.5, 8.3), abs=1)
    assert not any(car.present or car.stationary for car in cars)


async def test_a_returning_visitor_looks_like_herself_and_not_like_another_in_grey(real_models):
    stretches = [(7.5, 10.5), (37.5, 40.5), (54.5, 57.5)]
    first, other, back = await sightings_in("derived_returning_visitor", stretches, real_models, "person")

    assert [one.attributes["top"] for one in (first, other, back)] == ["grey"] * 3
    assert similarity(first, back) > MATCH_SIMILARITY > max(similarity(first, other), similarity(other, back))


async def test_a_new_slide_is_read(real_models):
    sight, records = Sight("talk", StreamSettings(stages={"screen_text"}), real_models, RECORDING_CLOCK), []
    for tick in range(20):
        slide = np.full((270, 480, 3), 240, np.uint8)
        words = "Harbour closed" if tick < 10 else "Ferry leaves at nine"
        cv2.putText(slide, words, (30, 130), cv2.FONT_HERSHEY_SIMPLEX, 1.1, (20, 20, 20), 2)
        records += [record async for batch in sight.see(Frame(tick / 5, slide)) for record in batch]

    texts = {record.id: record.text for record in records if isinstance(record, ScreenText)}
    assert list(texts.values()) == ["Harbour closed", "Ferry leaves at nine"]
