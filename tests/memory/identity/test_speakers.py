"""A constant sample stands for a voice."""

from dataclasses import replace

import numpy as np
import pytest

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.ingest.speech.diariser import Diariser
from framelore.ingest.speech.segmenter import SoundSegment
from framelore.ingest.speech.transcriber import from_cue
from framelore.ingest.speech.vad import STEP_SECONDS, SoundStep
from framelore.ingest.types.media import Cue
from framelore.ingest.types.observations import Turn
from framelore.memory.builder import MemoryBuilder
from framelore.memory.export import export
from framelore.memory.identity.corrections import merge, teach_name
from framelore.memory.reembedding import reembedding
from framelore.memory.retention.cascade import DeletionCascade
from framelore.memory.retention.expiry import expire_memory
from framelore.memory.retention.rebuild import rebuild_entities
from framelore.memory.retention.request import order_for_entity, order_for_times
from framelore.memory.store.store import DeleteFilter, Store
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.transcript import transcript
from framelore.models.adapters.vad import STEP_SAMPLES
from tests.scripted import ScriptedServed, scripted_models

ANNA, BEN, CLEO = 1, 2, 3
DAY = 24 * 3600


def voices(clips):
    shares = np.array([[np.mean(clip == voice) for voice in (ANNA, BEN, CLEO)] for clip in clips], np.float32) ** 4
    return shares / np.linalg.norm(shares, axis=1, keepdims=True)


MODELS = scripted_models(embed_voices=voices)


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, Settings()) as opened:
        yield opened


def memory_of(store, stream="room"):
    return MemoryBuilder(stream, Settings(), store, MODELS, ScriptedServed(), None)


async def say(store, start, *speakers, stream="room", models=MODELS):
    """One passage and one utterance, with a sentence of 4 s for each speaker. The builder is new, as on a restart."""
    steps = [SoundStep(np.full(STEP_SAMPLES, one, np.float32), 1, True, True) for one in speakers]
    passage = SoundSegment(start, tuple(step for step in steps for _ in range(round(4 / STEP_SECONDS))))
    cue = Cue(start, start + passage.seconds, " ".join(f"Here is voice {one}." for one in speakers))
    heard = replace(from_cue(stream, cue), source="speech")
    utterances, turns = await Diariser(stream, models).split(passage, passage.seconds, [heard])
    await memory_of(store, stream).observe([*utterances, *turns])


async def speakers(store, **window):
    return [one.speaker for one in await transcript(store, Window(**window))]


async def forget(store, order):
    for stream in order.blanks:
        await (cascade := DeletionCascade(store, stream, order)).follow()
        await store.delete([DeleteFilter(ids={*cascade.deleted, *order.entities})], cascade.replacements.values())
    await rebuild_entities(store, order.by_stream())


async def test_an_utterance_is_cut_where_the_voice_changes_and_a_voice_is_known_again(store):
    await say(store, 0, ANNA)
    await say(store, 100, BEN, ANNA)
    assert [(one.speaker, one.text) for one in await transcript(store, Window())] == [
        ("speaker_a", "Here is voice 1."), ("speaker_b", "Here is voice 2."), ("speaker_a", "Here is voice 1."),
    ]  # fmt: skip
    assert [one.name for one in await store.read(Entity, Window(at=50))] == ["speaker_a"]


async def test_a_voice_is_matched_in_its_own_stream_alone_even_after_a_merge(store):
    await say(store, 0, ANNA)
    await say(store, 0, BEN, stream="hall")
    await merge(store, "speaker_b", "speaker_a")
    await say(store, 100, BEN)
    assert await speakers(store, since=50) == ["speaker_c"]


async def test_only_a_named_voice_is_known_after_a_day(store):
    await say(store, 0, ANNA)
    await say(store, 10, BEN)
    await teach_name(store, "speaker_a", "Anna")
    await say(store, 2 * DAY, ANNA, BEN)
    assert await speakers(store) == ["Anna", "speaker_b", "Anna", "speaker_c"]


async def test_words_are_kept_without_the_model(store):
    await say(store, 0, ANNA, BEN, models=scripted_models())
    assert await speakers(store) == [""]


async def test_forgetting_a_speaker_takes_their_words_and_voice_and_those_merged_with_them(store):
    for place, voice in enumerate((ANNA, BEN, CLEO)):
        await say(store, 10 * place, voice)
    await teach_name(store, "speaker_a", "Anna")
    await merge(store, "speaker_c", "Anna")
    assert await speakers(store) == ["Anna", "speaker_b", "Anna"]
    await forget(store, await order_for_entity(store, "Anna"))
    assert await speakers(store) == [one.speaker for one in await store.read(Turn, Window())] == ["speaker_b"]
    await say(store, 100, ANNA, BEN)
    assert await speakers(store, since=50) == ["speaker_d", "speaker_b"]


async def test_forgetting_a_time_leaves_no_voice_print_of_it(store):
    await say(store, 0, ANNA)
    await say(store, 10, BEN)
    await say(store, 20, BEN)
    await forget(store, await order_for_times(store, ["room"], (0, 12), {"room": (0, 30)}))
    assert [(one.start, one.voice is None) for one in await store.read(Turn, Window())] == [(12, True), (20, False)]
    assert [(one.name, one.start) for one in await store.read(Entity, Window())] == [("speaker_b", 12)]


async def test_voice_prints_expire_with_the_memory(store):
    await say(store, 0, ANNA)
    await expire_memory(store, "room", -1, 50)
    assert not await store.read(Turn, Window()) and not await store.read(Entity, Window())


async def test_a_speaker_of_subtitles_is_named_exported_and_forgotten(store):
    cues = [Cue(1, 2, "Order.", speaker="Chair"), Cue(3, 4, "Sorry.", speaker="Ben")]
    await memory_of(store).observe([from_cue("room", cue) for cue in cues])
    await say(store, 10, CLEO)
    await teach_name(store, "chair", "Anna <3")
    assert await speakers(store) == ["Anna <3", "Ben", "speaker_a"]
    lines = "".join([piece async for piece in export(store, Window(), "jsonl")])
    assert '"speaker": "Chair"' in lines and '"kind": "turn"' in lines and '"voice"' not in lines
    await forget(store, await order_for_entity(store, "Ben"))
    assert await speakers(store) == ["Anna <3", "speaker_a"]


async def test_the_prints_of_another_model_are_dropped_and_a_folder_keeps_its_own_model(tmp_path):
    # In this model's prints, Ben is where Anna was in the first's.
    second = scripted_models(embed_voices=lambda clips: np.roll(voices([np.append(c, ANNA) for c in clips]), -1, 1))
    async with Store(tmp_path, Settings(models={"voices": "first"})) as store:
        await say(store, 0, ANNA)
    async with Store(tmp_path, Settings()) as store:
        assert store.models.voices == "first" and not store.outdated.columns
    async with Store(tmp_path, Settings(models={"voices": "second"})) as store:
        with pytest.raises(InputError, match=r"models\.voices"):
            async with reembedding(store, scripted_models()):
                pass
        assert (await store.read(Turn, Window()))[0].voice is not None
        async with reembedding(store, second):
            await say(store, 100, BEN, models=second)
            await say(store, 200, BEN, models=second)
        assert await speakers(store) == ["speaker_a", "speaker_b", "speaker_b"]
        assert [one.voice is None for one in await store.read(Turn, Window())] == [True, False, False]
        assert not await store.outdated.kinds()
