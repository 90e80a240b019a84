import numpy as np
import pytest

from framelore.config.models import ModelSettings
from framelore.models.adapters.detector import MIN_SCORE
from framelore.models.client import Models
from framelore.models.skills import Box, Look
from framelore.models.workers.pool import LocalWorkers
from tests.models.pictures import empty_room, gym, two_cars, visitor
from tests.models.random_detectors import FAMILIES, save_random_detector
from tests.models.references import reference

pytestmark = pytest.mark.real


def people(detections):
    return [found for found in detections if found.label == "person" and found.score > 0.8]


def reference_detections(model, processor, picture, threshold, **options):
    output = model(pixel_values=processor(picture, return_tensors="pt", **options).pixel_values)
    (found,) = processor.post_process_object_detection(output, threshold=threshold)
    labels = [model.config.id2label[int(label)] for label in found["labels"]]
    return list(zip(labels, found["scores"].tolist(), found["boxes"].clip(0, 1).tolist(), strict=True))


def has_match(detections, label, score, box, slack):
    near = (found for found in detections if found.label == label and np.allclose(found.box, box, atol=slack))
    return any(abs(found.score - score) < 3 * slack for found in near)


async def test_a_visitor_is_found_and_an_empty_room_has_nobody(real_models):
    assert len(people(await real_models.detect(visitor()))) == 1
    assert not people(await real_models.detect(empty_room()))


async def test_small_people_in_a_hall_are_found(real_models):
    assert (
        len([found for found in people(await real_models.detect(gym())) if found.box.bottom - found.box.top < 0.2]) > 7
    )


async def test_both_cars_seen_from_above_get_a_box(real_models):
    first, second, *_ = await real_models.detect(two_cars())
    left, right = sorted([first.box, second.box])
    assert second.score > 0.5 and left.right < right.left + 0.05


async def test_labels_are_those_that_it_was_trained_on(real_models):
    labels = await real_models.labels()
    assert len(labels) == 80 and {"person", "car", "toothbrush"} <= set(labels) and "door" not in labels


@pytest.mark.parametrize("shape", [(1, 1, 3), (4, 3000, 3), (1920, 1080, 3)])
async def test_a_blank_frame_of_any_shape_has_nobody(real_models, shape):
    assert not people(await real_models.detect(np.zeros(shape, np.uint8)))


@pytest.mark.thorough
async def test_what_the_reference_is_sure_of_is_found_in_the_same_place(real_models):
    model, processor = reference("AutoModelForObjectDetection", ModelSettings().detector)
    matched = []
    for picture, (height, width) in ((visitor(), (384, 672)), (gym(), (448, 576))):
        found = await real_models.detect(picture)
        expected = reference_detections(model, processor, picture, 0.95, size={"height": height, "width": width})
        matched += [has_match(found, *each, slack=0.03) for each in expected]
    assert len(matched) > 5 and np.mean(matched) >= 0.9


@pytest.mark.parametrize("engine", ["openvino", "torch"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.thorough
async def test_a_detector_of_another_family_finds_what_transformers_does(tmp_path, family, engine):
    """These have a fixed input size, no normalisation and no class for "nothing"."""
    picture, folder = visitor()[100:228, 400:560], tmp_path / "detector"
    save_random_detector(family, ["forklift", "motorbike"], picture, folder)

    with LocalWorkers(ModelSettings(detector=str(folder), engine=engine, device="cpu", cache=tmp_path)) as workers:
        assert await Models(workers).labels() == ["forklift", "motorcycle"]
        found = await Models(workers).detect(picture)
        # Of another size and shape, and so stretched to the model's own.
        assert await Models(workers).detect(visitor(), Look(Box(0.5, 0, 1, 0.5), 2)) != found

    # transformers may give one box under several labels, the likeliest first. We keep that one.
    expected = {}
    for label, score, box in reference_detections(
        *reference("AutoModelForObjectDetection", str(folder)), picture, MIN_SCORE
    ):
        expected.setdefault(tuple(box), (label.replace("motorbike", "motorcycle"), score, box))
    assert len(found) == len(expected) >= 3
    assert all(has_match(found, *each, slack=0.003) for each in expected.values())
