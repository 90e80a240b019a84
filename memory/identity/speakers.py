"""Gives each voice to one of its stream's speakers, and keeps an entity for each speaker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from framelore.ingest.types.observations import Record, Turn, Utterance
from framelore.memory.identity.gallery import DAY_SECONDS
from framelore.memory.identity.naming import MAX_SOURCES, new_name
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.speakers import SPEAKER, Speech, speaker_id
from framelore.models.skills import Vector

MAX_SPEAKERS = 32
"""A voice is held against so many of the last day's speakers, and so many of those that a user named or merged."""
SAME_VOICE, SAME_SHORT_VOICE, SHORT_SECONDS = 0.78, 0.64, 2.0
"""The cosine from which two voices are one; and the same where either was heard for less than so long.
Lower joins strangers. Higher makes two speakers of one who raises their voice."""
LEAST_SECONDS = 1.0
"""Less than this of an unknown voice is nobody's."""


async def with_speakers(store: Store, stream: str, records: Sequence[Record]) -> Sequence[Record]:
    """With speakers in place of their passages' voices.

    The known voices are read anew each time, so a restart loses none, and a forgotten one is gone at once.
    """
    if not (turns := [one for one in records if isinstance(one, Turn)]):
        return records
    async with store.revising:
        names = await _names(store, stream, turns)
    by_id = {key: names[turn.speaker] for turn in turns for key in (turn.id, *turn.utterances)}
    return [
        replace(one, speaker=by_id[one.id]) if isinstance(one, Turn | Utterance) and one.id in by_id else one
        for one in records
    ]


async def keep_speakers(store: Store, records: Sequence[Record]) -> None:
    """Make or extend the entities of those who speak in these."""
    own: defaultdict[str, list[Speech]] = defaultdict(list)
    for one in records:
        if isinstance(one, Turn | Utterance) and one.speaker and store.admit([one]):
            own[speaker_id(one.stream, one.speaker)].append(one)
    if own:
        async with store.revising:
            known = {entity.id: entity for entity in await store.get(Entity, own)}
            await store.put(with_speech(known.get(key) or entity_for(said[0]), said) for key, said in own.items())


def with_speech(entity: Entity, speech: Sequence[Speech]) -> Entity:
    """Its sources are the latest turns that tell its voice."""
    start, end = min(one.start for one in speech), max(one.end for one in speech)
    telling = [one.id for one in speech if isinstance(one, Turn) and one.voiced >= LEAST_SECONDS]
    return replace(
        entity,
        start=min(entity.start, start),
        end=max(entity.end, end),
        known_at=min(entity.known_at, start),
        sources=tuple(dict.fromkeys((*entity.sources, *telling)))[-MAX_SOURCES:] or (speech[0].id,),
    )


def entity_for(first: Speech) -> Entity:
    return Entity(
        id=speaker_id(first.stream, first.speaker),
        stream=first.stream,
        start=first.start,
        end=first.end,
        known_at=first.start,
        text=first.speaker,
        name=first.speaker,
        type="person",
        label=SPEAKER,
        tracked=False,
    )


async def _names(store: Store, stream: str, turns: Sequence[Turn]) -> dict[str, str]:
    """For each voice of a passage. The longest goes first, since it is the surest."""
    known, names = await _gallery(store, stream, min(turn.start for turn in turns)), {}
    for voice, own in sorted(_by_speaker(turns).items(), key=lambda pair: -_seconds(pair[1])):
        cosines = {name: cosine for name, earlier in known.items() if (cosine := _match(own, earlier))}
        if cosines:
            names[voice] = max(cosines, key=cosines.__getitem__)
        else:
            names[voice] = await new_name(store, SPEAKER) if _seconds(own) >= LEAST_SECONDS else ""
        if names[voice]:
            known[names[voice]] += own
    return defaultdict(str, names)


async def _gallery(store: Store, stream: str, time: float) -> defaultdict[str, list[Turn]]:
    recent = await store.skim(Entity, Window((stream,), time - DAY_SECONDS), {"label": [SPEAKER]}, ("vector",))
    taught = await store.skim(Entity, Window((stream,)), {"label": [SPEAKER], "made_by": ["user"]}, ("vector",))
    speakers = [one for group in (recent, taught) for one in sorted(group, key=lambda e: e.end)[-MAX_SPEAKERS:]]
    turns = await store.get(Turn, sorted({key for one in speakers for key in one.sources if key.startswith("turn.")}))
    # A merge may have brought in the turns of another stream.
    return _by_speaker([turn for turn in turns if turn.stream == stream])


def _by_speaker(turns: Sequence[Turn]) -> defaultdict[str, list[Turn]]:
    own: defaultdict[str, list[Turn]] = defaultdict(list)
    for turn in turns:
        if turn.voice is not None:
            own[turn.speaker].append(turn)
    return own


def _match(turns: Sequence[Turn], others: Sequence[Turn]) -> float:
    """Their cosine, or 0 where they are two voices."""
    cosine, is_short = float(_voice(turns) @ _voice(others)), min(_seconds(turns), _seconds(others)) < SHORT_SECONDS
    return cosine if cosine >= (SAME_SHORT_VOICE if is_short else SAME_VOICE) else 0


def _voice(turns: Sequence[Turn]) -> Vector:
    total = np.sum([turn.voiced * turn.voice for turn in turns if turn.voice is not None], axis=0)
    return total / np.linalg.norm(total)


def _seconds(turns: Sequence[Turn]) -> float:
    return sum(turn.voiced for turn in turns)
