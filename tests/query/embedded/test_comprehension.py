"""The reasoner beside the extractive reader."""

import pytest

from framelore.models.skills import Reply
from tests.query.studio import reader

NOTICE = ("The ferry leaves on Friday.", "In the hold we carry apples.", "On the deck we carry timber.")


@pytest.fixture
async def studio(studio):
    await studio.say(*NOTICE)
    return studio


def replies(text, chance=0.9):
    return lambda prompt, max_tokens: Reply(text, chance)


async def test_words_that_the_reader_missed_are_found(studio):
    studio.script["reason"] = replies("apples and timber")
    answer = await studio.ask("What does the ferry carry?")
    assert answer.answer.startswith("Apples and timber. Said at")


@pytest.mark.parametrize("reply", [Reply("stolen paintings", 0.99), Reply("apples", 0.2), Reply("unanswerable", 0.5)])
async def test_a_reply_that_was_never_said_or_is_a_guess_is_no_answer(studio, reply):
    studio.script["reason"] = lambda prompt, max_tokens: reply
    assert (await studio.ask("What does the ferry carry?")).status == "unknown"


async def test_a_sure_span_far_from_the_questions_words_needs_both_readers(studio):
    studio.script["read"] = reader("timber", margin=6)
    assert (await studio.ask("What is the cargo?")).status == "unknown"
    studio.script["reason"] = replies("timber")
    assert (await studio.ask("What is the cargo?")).answer.startswith("Timber")


async def test_a_doubted_span_falls_where_the_reasoner_is_sure_there_is_none(studio):
    studio.script["read"] = reader("apples", margin=-2)
    assert (await studio.ask("What do we carry in the cabin?")).status == "answered"
    studio.script["reason"] = replies("unanswerable", 0.99)
    assert (await studio.ask("What do we carry in the cabin?")).status == "unknown"


async def test_a_kind_is_mentioned_by_one_of_its_members(studio):
    studio.script["reason"] = replies("yes")
    assert (await studio.ask("Does he mention fruit?")).value is True
    studio.script["reason"] = replies("no")
    assert (await studio.ask("Does he mention metal?")).value is False
