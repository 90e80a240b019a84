"""Speakers as users know them: each is an entity, which may have been named, or merged with another."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import blake2s

from framelore.ingest.types.observations import Utterance, record_id
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.views.appearances import resolve

SPEAKER = "speaker"
"""The label of their entities."""


def speaker_id(stream: str, speaker: str) -> str:
    """Of the entity that stands for an utterance's `speaker`."""
    return record_id(Entity, stream, 0, f"{SPEAKER}-{blake2s(speaker.casefold().encode(), digest_size=8).hexdigest()}")


async def speakers_of(store: Store, utterances: Iterable[Utterance]) -> dict[tuple[str, str], Entity]:
    """By stream and `speaker`, after merges."""
    ids = {key: speaker_id(*key) for key in {(one.stream, one.speaker) for one in utterances if one.speaker}}
    entities = await resolve(store, ids.values(), brief=True) if ids else {}
    return {key: entities[entity] for key, entity in ids.items() if entity in entities}


async def with_shown_names(store: Store, utterances: Sequence[Utterance]) -> list[Utterance]:
    """With the name to show as each one's `speaker`. These are for reading, and never to be stored."""
    shown = {key: one.taught_name or one.name for key, one in (await speakers_of(store, utterances)).items()}
    return [
        one
        if (name := shown.get((one.stream, one.speaker), one.speaker)) == one.speaker
        else replace(one, speaker=name)
        for one in utterances
    ]
