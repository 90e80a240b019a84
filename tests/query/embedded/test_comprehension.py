"""The reasoner beside the extractive reader."""

import pytest

from framelore.models.skills import Reply
from framelore.query.embedded.choices import choose
from framelore.query.embedded.speech import listen
from framelore.query.types.context import Result
from tests.query.studio import open_studio, reader

pytestmark = pytest.mark.real

NOTICE = ("The ferry leaves on Friday.", "In the hold we carry apples.", "On the deck we carry timber.")


@pytest.fixture
async def studio(tmp_path, real_workers):
    async with open_studio(tmp_path, real_workers) as opened:
        await opened.say(*NOTICE)
        yield opened


def replies(text, chance=0.9):
    return lambda prompt, max_tokens: Reply(text, chance)


async def test_words_that_the_reader_missed_are_found(studio):
    studio.script["reason"] = replies("apples and timber")
    result = await studio.ask(listen, "What does the ferry carry?")
    assert result.text.startswith("Apples and timber. Said at")


@pytest.mark.parametrize("reply", [Reply("stolen paintings", 0.99), Reply("apples", 0.2), Reply("unanswerable", 0.5)])
async def test_a_reply_that_was_never_said_or_is_a_guess_is_no_answer(studio, reply):
    studio.script["reason"] = lambda prompt, max_tokens: reply
    assert not (await studio.ask(listen, "What does the ferry carry?")).known


async def test_a_sure_span_far_from_the_questions_words_needs_both_readers(studio):
    studio.script["read"] = reader("Friday", margin=6)
    assert not (await studio.ask(listen, "When is the wedding?", "time")).known
    studio.script["reason"] = replies("Friday")
    assert (await studio.ask(listen, "When is the departure?", "time")).text.startswith("Friday")


async def test_a_doubted_span_falls_where_the_reasoner_is_sure_there_is_none(studio):
    studio.script["read"] = reader("apples", margin=-2)
    assert (await studio.ask(listen, "What do we carry in the cabin?")).known
    studio.script["reason"] = replies("unanswerable", 0.99)
    assert not (await studio.ask(listen, "What do we carry in the cabin?")).known


async def test_a_kind_is_mentioned_by_one_of_its_members(studio):
    studio.script["reason"] = replies("yes")
    assert (await studio.ask(listen, "Does he mention fruit?", mentions=["fruit"])).value is True
    studio.script["reason"] = replies("no")
    assert (await studio.ask(listen, "Does he mention metal?", mentions=["metal"])).value is False


async def test_an_option_is_picked_only_where_a_sentence_is_about_it(studio):
    async def unaided(context):
        return await choose(context, Result("", known=False))

    studio.script["reason"] = replies("B")
    picked = await studio.ask(unaided, "What is on the deck?", options=["wool", "timber"])
    assert (picked.known, picked.choice) == (True, 1)
    assert not (await studio.ask(unaided, "Which flag flies?", options=["Danish", "Greek"])).known
