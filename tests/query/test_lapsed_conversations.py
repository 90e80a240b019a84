"""A follow-up whose conversation is gone is never answered about everybody."""

import pytest

from framelore.query.conversations import IDLE_SECONDS, Conversations
from framelore.query.types.context import LAPSED
from tests.query.computed.rig import UNKNOWN, check, computing
from tests.query.computed.test_selection import VISITS

FOLLOW_UPS = ("how many times was he there", "when did she leave", "how long did they stay", "and cars?", "when?")


@pytest.mark.parametrize("question", FOLLOW_UPS)
async def test_after_a_restart_a_follow_up_is_unknown_however_often_it_is_asked(tmp_path, question):
    async with computing(tmp_path, *VISITS) as ask:
        await check(ask, *[(question, UNKNOWN, "no longer hold")] * 2, conversation="ours", follows=True)


async def test_a_whole_question_is_answered_and_takes_the_conversation_up_again(tmp_path):
    async with computing(tmp_path, *VISITS) as ask:
        cases = ("when did person_b come", None, "1:00"), ("how many times was she there", 1, "")
        await check(ask, *cases, conversation="ours", follows=True)
        await check(ask, ("how many people came", 2, ""), conversation="other", follows=True)
        await check(ask, ("why was the gate blue", UNKNOWN, "took this by itself"), conversation="third", follows=True)


def test_a_conversation_that_idled_or_was_forgotten_is_told_from_a_new_one():
    now = 0
    conversations = Conversations(lambda: now)
    conversations.add("idle", LAPSED)
    now = IDLE_SECONDS + 1
    conversations.add("busy", LAPSED)
    assert [conversations.has_lapsed(name) for name in ("idle", "busy", "new", None)] == [True, False, False, False]
    conversations.clear()
    assert conversations.has_lapsed("busy")
