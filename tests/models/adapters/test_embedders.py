import json

import numpy as np
import pytest

from framelore.config.models import ModelSettings
from framelore.models.client import Models
from framelore.models.workers.pool import LocalWorkers
from tests.models.pictures import gym, two_cars, visitor
from tests.models.references import reference

pytestmark = pytest.mark.real

DEFAULTS = ModelSettings()
PHRASES = ["A person in a meeting room.", "Cars seen from above", "people in a gymnasium"]


def cosines(vectors, expected):
    expected = expected.detach().numpy()
    return (vectors * expected).sum(1) / np.linalg.norm(expected, axis=1)


@pytest.mark.thorough
async def test_pictures_match_their_phrases_as_in_the_reference(real_models):
    pictures = [visitor(), two_cars(), gym()]
    seen, said = await real_models.embed_images(pictures), await real_models.embed_phrases(PHRASES)
    assert (seen @ said.T).argmax(1).tolist() == [0, 1, 2]
    model, processor = reference("AutoModel", DEFAULTS.image_text)
    expected = model(**processor(text=PHRASES, images=pictures, padding="max_length", return_tensors="pt"))
    assert cosines(seen, expected.image_embeds) == pytest.approx(1, abs=0.01)
    assert cosines(said, expected.text_embeds) == pytest.approx(1, abs=0.01)
    assert await real_models.logit_scale() == pytest.approx(float(model.logit_scale.exp()))


@pytest.mark.thorough
async def test_appearance_agrees_with_the_reference_on_whole_crops(real_models):
    crops = [visitor()[20:390, 375:530], two_cars()[:, :380]]
    model, processor = reference("AutoModel", DEFAULTS.appearance)
    inputs = processor(crops, size={"height": 224, "width": 224}, do_center_crop=False, return_tensors="pt")
    expected = model(**inputs).pooler_output
    assert cosines(await real_models.embed_appearance(crops), expected) == pytest.approx(1, abs=0.01)


async def test_odd_inputs_still_give_unit_vectors(real_models):
    pictures = await real_models.embed_images([np.zeros((1, 1, 3), np.uint8), visitor()[::-1, :3]])
    phrases = await real_models.embed_phrases(["", "word " * 500, "猫 </s>"])
    assert np.linalg.norm([*pictures, *phrases], axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("engine", ["openvino", pytest.param("torch", marks=pytest.mark.thorough)])
async def test_an_open_clip_folder_gives_what_open_clip_gives(tmp_path, engine):
    import open_clip
    import PIL.Image
    import torch
    from safetensors.torch import save_file

    shape = {
        "embed_dim": 32,
        "vision_cfg": {"image_size": 64, "layers": 2, "width": 64, "patch_size": 16},
        "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 2},
    }
    colours = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}
    torch.manual_seed(0)
    folder = tmp_path / "clip"
    folder.mkdir()
    save_file(open_clip.CLIP(**shape).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": shape, "preprocess_cfg": colours}))
    squares = [visitor()[:, 300:732], two_cars()[:, :432]]

    with LocalWorkers(ModelSettings(image_text=str(folder), engine=engine, device="cpu", cache=tmp_path)) as workers:
        seen, said = await Models(workers).embed_images(squares), await Models(workers).embed_phrases(PHRASES)

    model, transform = open_clip.create_model_from_pretrained(f"local-dir:{folder}")
    pixels = torch.stack([transform(PIL.Image.fromarray(square)) for square in squares])
    assert cosines(seen, model.eval().encode_image(pixels)) == pytest.approx(1, abs=0.002)
    assert cosines(said, model.encode_text(open_clip.tokenize(PHRASES, 16))) == pytest.approx(1, abs=0.002)
