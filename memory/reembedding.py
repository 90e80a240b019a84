"""After a change of embedding model, makes the vectors again from the texts and pictures that are stored."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import numpy as np
import structlog

from framelore.config.errors import FrameloreError, InputError
from framelore.ingest.types.images import from_jpeg
from framelore.ingest.types.observations import (
    Activity,
    Crop,
    KeyFrame,
    Picture,
    Record,
    ScreenText,
    Sighting,
    Turn,
    Utterance,
)
from framelore.memory.identity.naming import crops_of
from framelore.memory.store.folder import model_of
from framelore.memory.store.schema import table_name
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption, Digest, Entity, Episode, Reflection, Scene
from framelore.memory.types.window import Window
from framelore.models.client import ModelError, Models, Priority
from framelore.models.skills import SAMPLE_RATE, Image, Vector

# Records done at a time. More are done faster, and hold up live work for longer.
BATCH_RECORDS = 16
RETRY_SECONDS = 60.0

Vectors = dict[str, dict[str, Vector | None]]
"""By id and field."""

log = structlog.get_logger()


@asynccontextmanager
async def reembedding(store: Store, models: Models, background: bool = False) -> AsyncIterator[None]:
    """Inside it, the store holds no vector of an earlier model. Unless in the `background`, it holds all the new."""
    models = models.on_behalf_of("", Priority.MEMORY)
    if store.outdated.columns:
        for setting in sorted({str(model_of(*column)) for column in store.outdated.columns}):
            await _check_model(models, setting)
        await store.outdated.drop()
    if not background:
        await _renew_all(store, models)
        yield
        return
    work = asyncio.create_task(_keep_trying(store, models))
    try:
        yield
    finally:
        work.cancel()
        await asyncio.wait([work])


async def _check_model(models: Models, setting: str) -> None:
    """A misspelt name must not cost the vectors that there are."""
    blank = [np.zeros((64, 64, 3), np.uint8)]
    try:
        if setting == "sentences":
            await models.embed_sentences(["a"])
        elif setting == "voices":
            await models.embed_voices([np.ones(2 * SAMPLE_RATE, np.float32)])
        else:
            await (models.embed_images if setting == "image_text" else models.embed_appearance)(blank)
    except ModelError as error:
        raise InputError(f"models.{setting}: {error} The stored vectors are left as they are.") from None


async def _keep_trying(store: Store, models: Models) -> None:
    while True:
        try:
            return await _renew_all(store, models)
        except Exception as error:
            log.error("embedding the memory again has stopped, and will go on in a minute", cause=str(error))
            await asyncio.sleep(RETRY_SECONDS)


async def _renew_all(store: Store, models: Models) -> None:
    pending = await store.outdated.kinds()
    if table_name(Turn) in pending:
        # The memory holds no sound, so voices are learnt anew as they speak.
        await store.outdated.finish(Turn)
    for kind, make in _EMBEDDERS.items():
        if table_name(kind) not in pending:
            continue
        ids = await store.outdated.ids(kind)
        log.info("embedding the memory again, for the new model", table=table_name(kind), records=len(ids))
        for first in range(0, len(ids), BATCH_RECORDS):
            records = await store.get(kind, ids[first : first + BATCH_RECORDS])
            try:
                vectors = await make(store, models, records)
            except ModelError as error:
                raise FrameloreError(f"The memory could not be embedded again: {error}") from None
            await store.outdated.renew(kind, vectors)
        await store.outdated.finish(kind)


async def _of_texts(_: Store, models: Models, records: Sequence[Record]) -> Vectors:
    texts = {record.id: text for record in records if (text := _embedded_text(record))}
    if not texts:
        return {}
    vectors = await models.embed_sentences(list(texts.values()))
    return {key: {"vector": vector} for key, vector in zip(texts, vectors, strict=True)}


def _embedded_text(record: Record) -> str:
    if isinstance(record, Episode):
        return f"{record.title}. {record.text}"
    if isinstance(record, Utterance) and not record.final:
        return ""
    return record.question if isinstance(record, Reflection) else record.text


async def _of_pictures(store: Store, models: Models, records: Sequence[KeyFrame | Crop | Activity]) -> Vectors:
    pictures = await store.get(Picture, [record.picture for record in records])
    images = await asyncio.to_thread(_decoded, pictures)
    vectors: Vectors = {record.id: {} for record in records}
    for field, embed in (("vector", models.embed_images), ("appearance", models.embed_appearance)):
        if lacking := [one for one in records if one.picture in images and getattr(one, field, True) is None]:
            for record, vector in zip(lacking, await embed([images[one.picture] for one in lacking]), strict=True):
                vectors[record.id][field] = vector
    return vectors


def _decoded(pictures: Sequence[Picture]) -> dict[str, Image]:
    images = {}
    for picture in pictures:
        try:
            images[picture.id] = from_jpeg(picture.jpeg)
        except InputError:
            log.warning("a stored picture can't be read, and gets no vector", picture=picture.id)
    return images


async def _of_sightings(store: Store, _: Models, sightings: Sequence[Sighting]) -> Vectors:
    crops = await crops_of(store, list(sightings))
    return {key: _mean([crop.appearance for crop in own]) for key, own in crops.items()}


async def _of_scenes(store: Store, _: Models, scenes: Sequence[Scene]) -> Vectors:
    return {one.id: _mean([frame.vector for frame in await store.get(KeyFrame, one.key_frames)]) for one in scenes}


async def _of_entities(store: Store, models: Models, entities: Sequence[Entity]) -> Vectors:
    vectors = {}
    for entity in entities:
        images = await asyncio.to_thread(_decoded, await store.get(Picture, entity.pictures))
        vectors[entity.id] = _mean(list(await models.embed_images(list(images.values()))) if images else [])
    return vectors


async def _of_digests(store: Store, _: Models, digests: Sequence[Digest]) -> Vectors:
    vectors = {}
    for digest in digests:
        episodes = await store.read(Episode, Window((digest.stream,), digest.start, digest.end))
        vectors[digest.id] = _mean([one.vector for one in episodes if digest.start <= one.start < digest.end])
    return vectors


def _mean(vectors: Sequence[Vector | None]) -> dict[str, Vector | None]:
    total = np.sum([vector for vector in vectors if vector is not None], axis=0)
    return {"vector": total / np.linalg.norm(total) if np.any(total) else None}


# What search reads comes first, and a mean comes after its parts.
_EMBEDDERS: dict[type[Record], Callable[[Store, Models, Any], Awaitable[Vectors]]] = {
    **dict.fromkeys((Utterance, ScreenText, Caption, Episode, Reflection), _of_texts),
    **dict.fromkeys((KeyFrame, Crop, Activity), _of_pictures),
    Digest: _of_digests,
    Sighting: _of_sightings,
    Scene: _of_scenes,
    Entity: _of_entities,
}
