from contextlib import aclosing
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from framelore.config.settings import Settings
from framelore.ingest.codec.probe import probe
from framelore.ingest.files.playback import play_file
from framelore.ingest.types.images import from_jpeg
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import PathPoint, Picture, Retraction, Sighting, Utterance, record_id
from framelore.memory.builder import MemoryBuilder
from framelore.memory.scenes.caption_times import EMBEDDED_PERIOD
from framelore.memory.scenes.captioner import Captioner, whole_sentences
from framelore.memory.scenes.captions import MAX_LIVE_CAPTIONS, Captions
from framelore.memory.scenes.scenes import Scenes
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption, Entity, Scene
from framelore.memory.types.window import Window
from framelore.models.client import ModelError
from framelore.models.served.router import ModelServers
from framelore.models.skills import Box
from tests.memory.stored import key_frame, plain_image, said, watched
from tests.needs import footage
from tests.scripted import ScriptedServed, scripted_models


class Clips:
    """A clip buffer whose frames have the shade of their second."""

    def __init__(self, holding=True):
        self.holding = holding

    async def frame(self, stream, time):
        return Frame(time, plain_image(int(time) % 256)) if self.holding else None


def describe(images, prompt, max_tokens):
    return f"Shade {images[0][0, 0, 0]}. And then"


def fail(*_):
    raise ModelError("The worker was lost.")


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        yield store


async def film(store, frames, end, talk=(), live=False):
    await store.put(record for time, reason in frames for record in key_frame(time, reason, shade=int(time) % 256))
    await store.put([watched(0, end, live=live), *(said(second, "so it goes") for second in talk)])


async def caption(store, end, step=10, models=None, served=None, clips=None, restarts=False, period=10):
    parts = models or scripted_models(describe=describe), served or ScriptedServed(), clips or Clips()
    settings = Settings(defaults={"caption_seconds": period})
    scenes, captions = Scenes("door", settings, store), Captions("door", settings, store, *parts)
    for until in [*range(0, end, step), end]:
        captions = Captions("door", settings, store, *parts) if restarts else captions
        await scenes.advance(until)
        await captions.advance(until)
    return await store.read(Caption, Window())


def looks(models):
    return sum(call.method == "describe" for call in models.workers.calls)


@pytest.mark.parametrize(("step", "restarts"), [(1, False), (10, False), (100, False), (7, True)])
async def test_speech_then_silence_then_speech_switches_to_periodic_captions_and_back(store, step, restarts):
    frames = [(0, "first"), (18, "cut"), *((second, "drift") for second in range(24, 62, 3)), (85, "cut")]
    await film(store, frames, 100, talk=[*range(0, 20, 2), *range(62, 100, 2)])
    models = scripted_models(describe=describe)
    captions = await caption(store, 100, step, models, restarts=restarts)
    assert [(each.start, each.end, each.reason) for each in captions] == [
        (1, 18, "scene"),
        (18, 38, "scene"),
        (38, 48, "periodic"),
        (48, 58, "periodic"),
        (58, 85, "periodic"),
        (85, 100, "scene"),
    ]
    assert looks(models) == len(captions)


async def test_a_still_picture_extends_its_caption_with_no_model_call(store):
    await film(store, [(0, "first"), (1805, "arrival")], 3600)
    models = scripted_models(describe=describe)
    first, second = await caption(store, 3600, 600, models)
    assert [(first.start, first.end), (second.start, second.end)] == [(1, 1811), (1811, 3600)]
    assert (first.text, first.made_by, looks(models)) == ("Shade 0.", "embedded", 2)
    assert second.vector is not None
    [picture] = await store.get(Picture, [second.picture])
    assert from_jpeg(picture.jpeg)[0, 0, 0] == 1811 % 256
    assert [each.end for each in await store.read(Caption, Window(at=900))] == [900]


@pytest.mark.parametrize("talk", [range(0, 120, 2), ()])
async def test_fast_cuts_are_captioned_at_a_bounded_rate_and_claim_no_other_shot(store, talk):
    await film(store, [(0, "first"), *((second, "cut") for second in range(2, 120, 2))], 120, talk)
    captions = await caption(store, 120, period=None)
    assert {later.start - earlier.start for earlier, later in pairwise(captions)} == {EMBEDDED_PERIOD / 2}
    assert all(each.end - each.start <= 2 for each in captions)


async def test_without_its_clip_a_caption_is_made_from_the_key_frame(store):
    await film(store, [(0, "first"), (5, "drift")], 20)
    captions = await caption(store, 20, clips=Clips(holding=False))
    assert (captions[1].text, captions[1].picture) == ("Shade 5.", record_id(Picture, "door", 5))


@pytest.mark.parametrize("live", [True, False])
async def test_only_a_live_backlog_is_thinned(store, live):
    await film(store, [(0, "first"), *((second, "drift") for second in range(5, 600, 5))], 600, live=live)
    captions = await caption(store, 600, step=600)
    assert len(captions) == (MAX_LIVE_CAPTIONS if live else 60)
    assert captions[-1].start > 500


async def test_a_live_stream_that_keeps_breaking_off_is_not_captioned_at_each_return(store):
    for start in range(0, 60, 3):
        await store.put([*key_frame(start, "first"), watched(start, start + 2, live=True)])
    starts = [each.start for each in await caption(store, 60, step=3)]
    assert len(starts) >= 4
    assert all(later - earlier >= 10 for earlier, later in pairwise(starts))


async def test_a_failed_caption_is_tried_again_a_period_later(store):
    await film(store, [(0, "first")], 40)
    replies = iter([fail, describe])
    captions = await caption(store, 40, models=scripted_models(describe=lambda *given: next(replies)(*given)))
    assert [(each.start, each.end) for each in captions] == [(11, 40)]


async def test_a_caption_ends_with_the_picture_and_a_second_run_asks_nothing(store):
    await film(store, [(0, "first"), (15, "drift"), (100, "first")], 30)
    await store.put([watched(100, 120)])
    first = await caption(store, 120)
    assert [(each.start, each.end) for each in first] == [(1, 21), (21, 30), (101, 120)]
    assert await caption(store, 120, models=scripted_models()) == first


def person(start, end):
    path = (PathPoint(start, Box(0.1, 0.2, 0.3, 0.9)),)
    key, attributes = record_id(Sighting, "door", start), {"top": "red"}
    return Sighting(
        id=key, stream="door", start=start, end=end, label="person", score=1, path=path, attributes=attributes
    )


@pytest.mark.parametrize(("step", "restarts"), [(2, False), (200, False), (7, True)])
async def test_each_visit_gets_a_caption_that_ends_with_it_and_a_long_one_another_each_period(store, step, restarts):
    changes = [(0, "first"), (4, "arrival"), (7, "departure"), (20, "arrival"), (21, "departure"), (45, "arrival")]
    await film(store, [*changes, *((second, "drift") for second in range(50, 110, 8))], 110)
    await store.put([person(4, 7), person(20, 21), person(45, 110), replace(person(10, 110), scenery=True)])
    captions = await caption(store, 110, step, restarts=restarts, period=None)
    spans = [(1, 5.5), (5.5, 7), (20.5, 21), (46.5, 76.5), (76.5, 106.5), (106.5, 110)]
    assert [(each.start, each.end) for each in captions] == spans


async def test_visits_on_a_busy_road_share_captions(store):
    await film(store, [(0, "first")], 60)
    await store.put([replace(person(second, second + 4), label="car") for second in range(3, 56, 2)])
    assert [each.start for each in await caption(store, 60, period=None)] == [1, 4.5, 6.5, 19.5, 34.5, 49.5]


@pytest.mark.parametrize(("camera", "talk"), [("moving", ()), ("fixed", range(0, 28, 2))])
async def test_people_in_film_or_during_talk_get_no_caption_of_their_own(store, camera, talk):
    await film(store, [(0, "first")], 28, talk)
    await store.put([replace(watched(0, 28), camera=camera), person(5, 9), person(20, 24)])
    assert [each.start for each in await caption(store, 28, period=None)] == [1]


def memory_builder(store, models, served=None, stages=("captions",)):
    settings = Settings(defaults={"stages": stages}, memory={"graph": False})
    return MemoryBuilder("door", settings, store, models, served or ScriptedServed(), Clips())


async def test_a_served_caption_sees_the_previous_scene_and_the_known_names(store):
    await film(store, [(0, "first"), (5, "arrival"), (15, "drift")], 30)
    replies = iter([{"caption": "An empty hall."}, {"caption": "person_a picks up kite_a."}, None])
    served = ScriptedServed(lambda *_: next(replies))
    pictures = (record_id(Picture, "door", 0),)
    common = {"stream": "door", "start": 2, "end": 3, "known_at": 3, "tracked": False, "pictures": pictures}
    await store.put([Entity(id="entity.kite", **common, name="kite_a", label="kite", type="object")])
    memory = memory_builder(store, scripted_models(describe=describe), served)
    await memory.observe([person(5, 14)])
    await memory.advance(30)
    _, named, stand_in = await store.read(Caption, Window())
    words = " ".join(part for part in served.prompts[1].material if isinstance(part, str))
    assert all(part in words for part in ("An empty hall.", "person_a", "red", "picture of kite_a"))
    assert [entity.name for entity in await store.get(Entity, named.entities)] == ["person_a", "kite_a"]
    assert (named.made_by, stand_in.made_by, stand_in.text) == ("served", "stand-in", "Shade 16.")


async def test_the_chronicle_adds_sentence_vectors_once_for_each_text(store):
    models = scripted_models()
    memory, bare = memory_builder(store, models), {"vector": None}
    for _ in range(2):
        await memory.observe([Utterance(**vars(said(0, "hello")) | bare)])
    await memory.observe([Utterance(**vars(said(5, "so far")) | bare | {"final": False})])
    final, provisional = await store.read(Utterance, Window())
    assert np.array_equal(final.vector, said(0, "hello").vector)
    assert (provisional.vector, len(models.workers.calls)) == (None, 1)
    await memory.observe([Retraction(id=provisional.id, stream="door", start=5, end=6)])
    assert await store.read(Utterance, Window()) == [final]


async def test_failing_models_cost_the_chronicle_no_record_and_no_other_layer(store):
    models = scripted_models(embed_sentences=fail, describe=fail, parse=fail)
    memory = MemoryBuilder("door", Settings(), store, models, ScriptedServed(), Clips())
    spoken = Utterance(**vars(said(2, "hello there")) | {"vector": None})
    await memory.observe([watched(0, 30), *key_frame(0, "first"), spoken, person(5, 14)])
    await memory.advance(20)
    await memory.finish(30)
    assert await store.read(Utterance, Window()) == [spoken]
    assert [(scene.end, scene.closed) for scene in await store.read(Scene, Window())] == [(30, True)]
    assert [entity.name for entity in await store.read(Entity, Window())] == ["person_a"]


async def test_a_stream_without_the_stage_gets_no_captions(store):
    await film(store, [(0, "first")], 30)
    await memory_builder(store, scripted_models(describe=describe), stages=("key_frames",)).finish(30)
    assert await store.read(Caption, Window()) == []


@pytest.mark.parametrize(
    ("raw", "whole"),
    [
        ("A van stops.\nA man gets", "A van stops."),
        ('A sign says "Stop." It is', 'A sign says "Stop."'),
        ("A 2.5 ton truck, parked", "A 2.5 ton truck, parked"),
        ("A man" + " and a dog" * 8 + ", next to a", "A man" + " and a dog" * 8 + "."),
    ],
)
def test_a_caption_is_cut_to_whole_sentences(raw, whole):
    assert whole_sentences(raw) == whole


async def frame_with_a_car():
    async with aclosing(play_file(probe(footage("camera/car-detection.mp4")), 0, Settings().defaults)) as media:
        async for frame in media:
            if isinstance(frame, Frame) and frame.time >= 6.5:
                return frame.image


@pytest.mark.real
async def test_the_embedded_model_captions_a_car(store, real_models):
    captioner = Captioner("door", Settings(), store, real_models, ScriptedServed())
    words = await captioner.describe(0, await frame_with_a_car(), None)
    assert "car" in words.text.lower()
    assert words.text.endswith(".")


@pytest.mark.real
async def test_a_real_server_captions_a_car(store, llama_server, tmp_path):
    settings, models = Settings(served=llama_server), scripted_models()
    async with ModelServers(settings, models.workers, tmp_path / "tokens.json") as served:
        words = await Captioner("door", settings, store, models, served).describe(0, await frame_with_a_car(), None)
    assert words.made_by == "served"
    assert "car" in words.text.lower()


async def test_a_caption_is_given_no_name_of_scenery(store):
    await film(store, [(0, "first")], 10)
    served = ScriptedServed(lambda *_: {"caption": "A shop."})
    memory = memory_builder(store, scripted_models(describe=describe), served)
    await memory.observe([replace(person(0, 10), scenery=True)])
    [poster] = await store.read(Entity, Window())
    await store.put([replace(poster, pictures=(record_id(Picture, "door", 0),))])
    await memory.advance(10)
    [caption] = await store.read(Caption, Window())
    assert caption.made_by == "served" and caption.entities == ()
    assert not any(poster.name in part for part in served.prompts[0].material if isinstance(part, str))
