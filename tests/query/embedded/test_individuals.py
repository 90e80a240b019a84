"""Questions about who wore what, who was who, and what no picture settles."""

import numpy as np
import pytest

from framelore.config.settings import Settings
from framelore.daemon.core.links import link_to
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Crop, Picture
from framelore.models.skills import Box
from framelore.query.answerer import Answerer
from framelore.query.types.context import Resources
from framelore.query.types.messages import Question
from tests.query import street
from tests.query.studio import content, open_studio, sight_vectors

pytestmark = pytest.mark.real


@pytest.fixture
async def ask(tmp_path, real_workers):
    async with open_studio(tmp_path, real_workers) as studio:
        del studio.script["embed_sentences"]
        await studio.show(("yard", 20), ("person yard", 40))
        for start, words in (
            (20, "person wearing helmet"),
            (30, "person wearing scarf"),
            (40, "person wearing helmet"),
        ):
            visit = await studio.visit(start, "person")
            jpeg = to_jpeg(np.full((16, 16, 3), studio.shade(words), np.uint8))
            picture = await studio.put(Picture, start + 1, start + 1, jpeg=jpeg)
            fields = {"sighting": visit.id, "picture": picture.id, "vector": sight_vectors([words])[0]}
            await studio.put(Crop, start + 1, start + 1, box=Box(0, 0, 1, 1), **fields)
        studio.script["describe"] = lambda images, prompt, tokens: content(studio.words_in(images[0]))[-1]
        answerer = Answerer(Resources(Settings(), studio.store, studio.footage, studio.models, studio.served, link_to))
        yield lambda question: answerer.answer(Question(question=question))


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("How many people were wearing a helmet?", 2),
        ("How many different people are wearing a helmet?", 2),
        ("How many people were not wearing a helmet?", 1),
        ("Was everyone wearing a helmet?", False),
        ("Was the second person wearing a scarf?", True),
        ("Was the first person wearing a scarf?", False),
    ],
)
async def test_each_individual_is_looked_at(ask, question, value):
    assert (await ask(question)).value == value


async def test_a_detail_of_one_visitor_comes_from_their_own_crop(ask):
    assert (await ask("What was the second person wearing?")).answer.startswith("Scarf")


async def test_a_tracked_person_is_no_proof_of_what_they_did(ask):
    assert (await ask("Did anyone bring a ladder?")).value is not True


@pytest.mark.parametrize(
    "question",
    ["Was the first person insured?", "How many people had a wage dispute?", "How many people does the yard get?"],
)
async def test_what_no_picture_settles_gets_neither_no_nor_zero(ask, question):
    answer = await ask(question)
    assert answer.status == "unknown", answer.answer


async def test_two_visits_are_compared_by_who_made_them(tmp_path, real_workers):
    visits = [street.seen("person", at, at + 5, "red", who) for at, who in ((10, "a"), (30, "b"), (50, "a"))]
    async with street.asking(tmp_path, real_workers, street.watched(0, 60), *visits) as ask:
        assert (await ask("Are the first and the last visitor the same person?")).value is True
        assert (await ask("Were the first two visitors the same person?")).value is False
        assert (await ask("Was the fourth visitor the same as the first?")).status == "unknown"
        assert (await ask("Has this person been here before?", at=32)).value is False
        assert (await ask("Has this person been here before?", at=52)).value is True
        assert (await ask("How long was the gap between the first and the second visitor?")).value == 15
        assert (await ask("how many people came after the first 40 seconds")).value == 1
