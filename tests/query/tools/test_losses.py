"""No method takes what has expired or been forgotten for proof of an absence. The parser is scripted too."""

from dataclasses import replace
from functools import partial

import pytest

from framelore.ingest.types.observations import Coverage, KeyFrame
from framelore.memory.retention.expiry import expire_frames, expire_memory
from framelore.memory.store.store import DeleteFilter
from framelore.memory.types.window import Window
from framelore.query.embedded.choices import choose
from framelore.query.embedded.pictures import look
from framelore.query.old.explore import explore
from framelore.query.old.recall import recall
from framelore.query.old.sweep import sweep
from framelore.query.embedded.losses import why_lost
from framelore.query.types.context import Result
from framelore.query.types.query import Subject
from tests.daemon.page.rig import parse
from tests.ingest.films import START
from tests.query.studio import STREAM, open_studio
from tests.scripted import ScriptedServed

KITE, KITES = "Was there a kite?", "How many kites?"
NO = {"seen": "A lawn.", "known": True, "answer": "No.", "yes": False, "number": 0, "evidence": [0], "confidence": 3}
REPLIES = {"RunSelection": {"runs": []}, "Marking": {"scenes": []}, "Verdict": NO, "Exploration": NO}


@pytest.fixture
async def studio(tmp_path):
    async with open_studio(tmp_path, None) as opened:
        opened.script["parse"] = lambda texts: [parse(text) for text in texts]
        await opened.show(*[("lawn", 30)] * 4)
        yield opened


async def frames_expire(store):
    await expire_frames(store, STREAM, START, START + 60)


async def memory_expires(store):
    await expire_memory(store, STREAM, START, START + 60)


async def a_long_standing_frame_is_forgotten(store):
    await store.delete([DeleteFilter(KeyFrame, (STREAM,), START + 30, START + 60, whole=True)])


async def the_camera_was_offline(store):
    await memory_expires(store)
    expired = [part for part in await store.read(Coverage, Window()) if part.gap]
    await store.put([replace(part, gap="offline") for part in expired])


def serve(studio):
    studio.served = ScriptedServed(lambda role, prompt, schema: REPLIES[schema.__name__])


async def absences(studio, **window):
    studio.served = ScriptedServed()
    results = [await studio.ask(explore, KITE, **window), await studio.ask(sweep, KITES, "count", **window)]
    serve(studio)
    results += [await studio.ask(method, KITE, **window) for method in (look, recall, explore)]
    results.append(await studio.ask(sweep, KITES, "count", **window))
    return [result.value if result.known else "unknown" for result in results]


@pytest.mark.parametrize(
    "loss", [frames_expire, memory_expires, a_long_standing_frame_is_forgotten, the_camera_was_offline]
)
async def test_no_becomes_unknown_where_the_pictures_are_gone_and_stands_where_they_are_not(studio, loss):
    await loss(studio.store)
    assert await absences(studio) == ["unknown"] * 6
    assert await absences(studio, since=60) == [False, 0, False, False, False, 0]


async def test_the_option_that_never_appeared_is_only_a_guess_once_pictures_are_gone(studio):
    async def odd_one():
        chosen = partial(choose, result=Result("", known=False))
        return await studio.ask(chosen, "Which did not appear?", options=["a lawn", "a kite"])

    assert (await odd_one()).known
    await frames_expire(studio.store)
    assert ((guess := await odd_one()).known, guess.choice, guess.expired) == (False, 1, ((STREAM, START, START + 60),))


async def test_a_served_no_becomes_unknown_where_the_words_are_forgotten(studio):
    await studio.say("Good morning.", pause=119)
    serve(studio)
    assert (await studio.ask(explore, KITE, sense="hearing")).value is False
    await studio.put(Coverage, 30, 90, sense="hearing", gap="forgotten")
    assert "no sound of some of that time" in (await studio.ask(explore, KITE, sense="hearing")).text


async def count_kites(studio, **window):
    studio.script["chance_of_yes"] = lambda image, _: 0.97 if studio.words_in(image) == "kite" else 0.3
    return await studio.ask(sweep, "How many times was there a kite?", "count", **window)


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("loss", [frames_expire, memory_expires, the_camera_was_offline])
async def test_a_count_says_that_pictures_are_gone(studio, loss, served):
    await studio.show(("kite", 30), ("lawn", 30), ("kite", 30), ("lawn", 30))
    await loss(studio.store)
    if served:
        replies = {
            "Marking": {"scenes": [{"exhibit": 0, "seen": "A kite.", "confidence": 5}]},
            "Grouping": {"spans": [{"first": 0, "last": 0}], "operation": "sum"},
            "Probing": {"seen": "A kite.", "count": 1},
        }
        studio.served = ScriptedServed(lambda role, prompt, schema: replies[schema.__name__])
    found = await count_kites(studio)
    assert found.value == 1 and found.text.startswith("I have no pictures of some of that time")
    assert found.expired == (((STREAM, START, START + 60),) if loss is frames_expire else ())
    if not served:
        assert studio.context.best_so_far.text == found.text
    whole = await count_kites(studio, since=60)
    assert whole.value == 1 and "no pictures" not in whole.text


async def test_a_count_tells_of_a_loss_that_is_too_small_to_spoil_a_no(studio):
    await studio.show(("kite", 5), ("lawn", 55), ("kite", 30), ("lawn", 30))
    await studio.put(Coverage, 10, 15, sense="sight", gap="shed")
    assert "no pictures" in (await count_kites(studio)).text


async def test_a_count_of_sightings_needs_no_key_frames(studio):
    await studio.visit(10, "dog")
    await frames_expire(studio.store)
    dogs = {"subject": Subject(phrase="a dog", labels=["dog"]), "unit": "sightings"}
    found = await studio.ask(sweep, "How many times was there a dog?", "count", **dogs)
    assert found.value == 1 and "no pictures" not in found.text


def count_reads(monkeypatch, store, method, kind):
    reads, read = [], getattr(store, method)

    def counted(asked, *arguments, **options):
        reads.extend([asked] * (asked is kind))
        return read(asked, *arguments, **options)

    monkeypatch.setattr(store, method, counted)
    return reads


async def test_coverage_is_read_once_to_learn_what_is_lost(studio, monkeypatch):
    reads = count_reads(monkeypatch, studio.store, "skim", Coverage)
    assert await studio.ask(partial(why_lost, spoken=False), KITE) is None
    assert len(reads) == 1


async def test_explore_looks_for_lost_pictures_once_in_all_its_rounds(studio, monkeypatch):
    await studio.show(*[("lawn", 10)] * 12)
    studio.served = ScriptedServed(lambda *_: NO | {"confidence": 2})
    reads = count_reads(monkeypatch, studio.store, "fields", KeyFrame)
    assert (await studio.ask(explore, KITE)).value is False
    assert (len(studio.served.prompts), len(reads)) == (3, 1)
