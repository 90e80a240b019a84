"""Speakers as users know them: each is an entity, which may have been named, or merged with another."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from hashlib import blake2s

from framelore.ingest.types.observations import Turn, Utterance, record_id
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import aliases, resolve

SPEAKER = "speaker"
"""The label of their entities."""

Speech = Turn | Utterance


def speaker_id(stream: str, speaker: str) -> str:
    """Of the entity that stands for an utterance's `speaker`."""
    return record_id(Entity, stream, 0, f"{SPEAKER}-{blake2s(speaker.casefold().encode(), digest_size=8).hexdigest()}")


def is_speaker(entity: Entity) -> bool:
    """A loudspeaker that was mentioned has the same label."""
    return entity.id == speaker_id(entity.stream, entity.name)


async def speakers_of(store: Store, utterances: Iterable[Utterance]) -> dict[tuple[str, str], Entity]:
    """By stream and `speaker`, after merges."""
    ids = {key: speaker_id(*key) for key in {(one.stream, one.speaker) for one in utterances if one.speaker}}
    entities = await resolve(store, ids.values(), brief=True) if ids else {}
    return {key: entities[entity] for key, entity in ids.items() if entity in entities}


async def speakers_in(store: Store, window: Window) -> list[Entity]:
    """Those whose first and last words lie around some of the window, after merges."""
    stored = await store.skim(Entity, window, {"label": [SPEAKER]}, ("vector",))
    own = [one.id for one in stored if is_speaker(one)]
    return list({one.id: one for one in (await resolve(store, own)).values()}.values())


async def speech_of(store: Store, entities: Collection[str], window: Window) -> list[Speech]:
    """The turns and utterances of these speakers, and of those that were merged into them, by start."""
    speech: list[Speech] = []
    for one in await store.get(Entity, sorted(await aliases(store, entities))):
        if is_speaker(one) and not (window.streams and one.stream not in window.streams):
            own = replace(window, streams=(one.stream,))
            # Subtitles may write one name in two ways.
            written = (await store.columns(Utterance, own, ["speaker"])).to_pydict().get("speaker", ())
            names = {one.name, *(name for name in set(written) if name and speaker_id(one.stream, name) == one.id)}
            speech += await store.skim(Turn, own, {"speaker": names}, ("voice",))
            speech += await store.skim(Utterance, own, {"speaker": names}, ("vector",)) if any(written) else []
    return sorted(speech, key=lambda one: one.start)


async def shown_names(store: Store, entities: Collection[str]) -> set[str]:
    return {one.taught_name or one.name for one in (await resolve(store, entities, brief=True)).values()}


async def with_shown_names(store: Store, utterances: Sequence[Utterance]) -> list[Utterance]:
    """With the name to show as each one's `speaker`. These are for reading, and never to be stored."""
    shown = {key: one.taught_name or one.name for key, one in (await speakers_of(store, utterances)).items()}
    return [
        one
        if (name := shown.get((one.stream, one.speaker), one.speaker)) == one.speaker
        else replace(one, speaker=name)
        for one in utterances
    ]
