import numpy as np

from framelore.config.settings import Settings
from framelore.ingest.types.observations import Sighting, record_id
from framelore.memory.scenes.captioner import MAX_CACHED, Captioner
from framelore.memory.store.store import Store
from tests.ingest.stage import RED, backdrop
from tests.scripted import ScriptedServed, scripted_models


async def captions_of(folder, images, sightings=()):
    """Each look of the model gives the next number."""
    looks = iter(range(100))
    async with Store(folder, Settings()) as store:
        await store.put(sightings)
        models = scripted_models(describe=lambda *_: str(next(looks)))
        captioner = Captioner("yard", Settings(), store, models, ScriptedServed())
        texts = [(await captioner.describe(time, image, None)).text for time, image in enumerate(images)]
        return [int(text) for text in texts]


async def test_a_view_that_comes_back_keeps_its_words_unless_it_has_changed(tmp_path):
    yard, visited = backdrop(), backdrop()
    visited[40:70, 100:115] = RED
    noisy = (yard + np.random.default_rng(0).normal(0, 5, yard.shape)).clip(0, 255).astype(np.uint8)

    assert await captions_of(tmp_path, [yard, visited, noisy, yard // 3]) == [0, 1, 0, 2]


async def test_a_tracked_thing_too_small_to_change_the_picture_gets_new_words(tmp_path):
    key = record_id(Sighting, "yard", 0.5)
    cat = Sighting(id=key, stream="yard", start=0.5, end=1.5, label="cat", score=0.9, path=())

    assert await captions_of(tmp_path, [backdrop()] * 3, [cat]) == [0, 1, 0]


async def test_the_view_that_was_seen_longest_ago_goes(tmp_path):
    others = [backdrop(seed) for seed in range(1, MAX_CACHED + 1)]

    words = await captions_of(tmp_path, [backdrop(), *others[:-1], backdrop(), others[-1], backdrop(), others[0]])

    assert words[-2:] == [0, MAX_CACHED + 1]
