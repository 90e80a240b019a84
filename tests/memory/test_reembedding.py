import asyncio
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import Settings
from framelore.daemon.service import open_service
from framelore.ingest.types.observations import Activity, Crop, KeyFrame, Sighting, Utterance
from framelore.memory.reembedding import BATCH_RECORDS, reembedding
from framelore.memory.search.search import search_text
from framelore.memory.store.store import Store
from framelore.memory.types.records import Digest, Entity, Episode, Scene
from framelore.memory.types.window import Window
from framelore.models.client import ModelError
from framelore.models.skills import Box
from tests.memory.stored import key_frame, said, watched
from tests.memory.story import happened
from tests.scripted import scripted_models, word_vectors

FIRST = Settings(models={"sentences": "first", "image_text": "first", "appearance": "first"})
SECOND = Settings(models={"sentences": "second", "image_text": "first", "appearance": "first"})
wider = partial(word_vectors, dimensions=96)


def by_shade(images, width):
    return np.eye(width, dtype=np.float32)[[int(image.mean() > 50) for image in images]]


def broken(*_):
    raise ModelError("There is no such model.")


async def fill(folder, *records):
    async with Store(folder, FIRST) as store:
        await store.put(records)


async def test_each_kind_gets_vectors_of_the_new_width_from_what_is_stored(tmp_path):
    (dark, dark_picture), (light, light_picture) = key_frame(1, "first", 0), key_frame(2, "cut", 100)
    old, palette = np.ones(5, np.float32), np.float32([1, 2, 3])
    common = {"stream": "door", "start": 1, "end": 2, "vector": old}
    await fill(
        tmp_path, said(1, "a red van"), dark, dark_picture, light, light_picture, *happened("moved", 0, 5, shade=100),
        Sighting(id="sighting", **common, label="van", score=1, path=(), palette=palette),
        Crop(id="crop", **common, sighting="sighting", box=Box(0, 0, 1, 1), picture=light_picture.id, appearance=old),
        Crop(id="expired", **common, sighting="sighting", box=Box(0, 0, 1, 1), picture="gone", appearance=old),
        Scene(id="scene", **common, known_at=2, key_frames=(dark.id, light.id)),
        Entity(id="e", **common, known_at=2, name="", type="object", label="", tracked=True, pictures=(dark.picture,)),
        Episode(id="episode", **common, known_at=2, title="Vans", text="One came"),
        Digest(id="digest", **common, known_at=2, period="hour"),
    )  # fmt: skip
    models = scripted_models(
        embed_sentences=wider, embed_images=partial(by_shade, width=3), embed_appearance=partial(by_shade, width=4)
    )
    settings = Settings(models={"sentences": "second", "image_text": "second", "appearance": "second"})
    async with Store(tmp_path, settings) as store, reembedding(store, models):
        pass
    async with Store(tmp_path, settings) as store:
        assert not store.outdated.columns and not await store.outdated.kinds()
        story = wider(["Vans. One came"])[0]
        expected = {
            Utterance: [wider(["a red van"])[0]], KeyFrame: [[1, 0, 0], [0, 1, 0]], Sighting: [[0, 1, 0, 0]],
            Scene: [[0.5**0.5, 0.5**0.5, 0]], Entity: [[1, 0, 0]], Episode: [story], Digest: [story],
            Activity: [[0, 1, 0]],
        }  # fmt: skip
        for kind, vectors in expected.items():
            assert np.allclose([record.vector for record in await store.read(kind, Window())], vectors)
        crop, expired = await store.read(Crop, Window())
        assert (list(crop.vector), list(crop.appearance), expired.vector) == ([0, 1, 0], [0, 1, 0, 0], None)
        assert np.array_equal((await store.read(Sighting, Window()))[0].palette, palette)


async def test_it_goes_on_where_it_stopped_and_never_mixes_two_models(tmp_path, monkeypatch):
    monkeypatch.setattr("framelore.memory.store.compaction.INDEXED_ROWS", 4)
    monkeypatch.setattr("framelore.memory.store.compaction.COMPACT_EVERY", 1)
    async with Store(tmp_path, FIRST) as store:
        await store.put([*(said(10 * n, f"word{n}") for n in range(3 * BATCH_RECORDS)), *key_frame(1, "first")])
        await store.flush()
        await store.tidy()
    embedded = []

    def negated(texts, most=1000):
        if len(embedded) >= most:
            raise ModelError("The worker was lost.")
        embedded.extend(text for text in texts if text.startswith("word"))
        return -word_vectors(texts)

    async with Store(tmp_path, SECOND) as store:
        with pytest.raises(FrameloreError, match="worker was lost"):
            async with reembedding(store, scripted_models(embed_sentences=partial(negated, most=BATCH_RECORDS))):
                pass
        vectors = [one.vector for one in await store.read(Utterance, Window())]
        assert [vector is not None and vector.max() < 0 for vector in vectors] == [False] * 32 + [True] * 16
        assert all(vector is None for vector in vectors[:32])
    models = scripted_models(embed_sentences=negated, rerank=lambda _, passages: [0] * len(passages))
    async with Store(tmp_path, SECOND) as store, reembedding(store, models, background=True):
        while await store.outdated.kinds():
            await asyncio.sleep(0.02)
        assert len(embedded) == len(set(embedded)) == 3 * BATCH_RECORDS
        await store.tidy()
        assert (await search_text(store, models, "word3", Window(), 1))[0].text == "word3"
        assert (await store.read(KeyFrame, Window()))[0].vector is not None


async def test_a_folder_keeps_the_model_that_made_its_vectors_where_the_settings_name_none(tmp_path):
    await fill(tmp_path, said(0, "hello"))
    for _ in range(2):
        async with open_service(Settings(data=tmp_path)) as service:
            models, store = service.resources.settings.models, service.resources.store
            # No picture has been embedded, so nothing ties the folder to that model.
            assert (models.sentences, models.image_text) == ("first", Settings().models.image_text)
            assert await service.resources.models.workers.unfetched(["sentences"]) == ["sentences"]
            await store.put([said(1, "again")])
            assert [one.vector is None for one in await store.read(Utterance, Window())] == [False, False]


async def test_a_misspelt_setting_costs_no_vector(tmp_path):
    await fill(tmp_path, said(0, "hello"))
    async with Store(tmp_path, SECOND) as store:
        with pytest.raises(InputError, match=r"models\.sentences: There is no such model"):
            async with reembedding(store, scripted_models(embed_sentences=broken)):
                pass
        with pytest.raises(FrameloreError, match="another embedding model"):
            await store.put([replace(said(1, "mixed"), vector=wider(["mixed"])[0][:64])])
    # No picture has been embedded yet, so that model may change freely.
    async with Store(tmp_path, Settings(models={"sentences": "first", "image_text": "other"})) as store:
        await store.put([watched(0, 1)])
        assert [one.vector is None for one in await store.read(Utterance, Window())] == [False]


async def test_activity_keeps_its_vector_when_only_the_model_of_sentences_changes(tmp_path):
    await fill(tmp_path, said(0, "hello"), *happened("moved", 0, 5))
    async with Store(tmp_path, SECOND) as store:
        assert store.outdated.columns == [("utterance", "vector")]
