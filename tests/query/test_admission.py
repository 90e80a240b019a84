"""Which of many questions at once get a turn. The loop's clock moves only when nothing can run."""

import asyncio
from contextlib import suppress

import pytest

from framelore.models.chat import Deadline, Limits
from framelore.query.admission import LOOKING, MEASURING, Overloaded, Ticket, on_server

DEADLINE = 20


class Rush:
    def __init__(self):
        self.now = 0.0
        self.lines = {}

    async def ask(self, work, seconds):
        """Whether it was answered, and after how long."""
        began = self.now
        ticket = Ticket(self.lines, Deadline(began, DEADLINE))
        try:
            await ticket.acquire(work)
            await asyncio.sleep(seconds)
        except Overloaded as refusal:
            assert refusal.seconds >= 1
            return False, self.now - began
        finally:
            ticket.release()
        return True, self.now - began

    async def of(self, *questions):
        """The times of the answers, and of the refusals."""
        outcomes = asyncio.gather(*questions)
        while not outcomes.done():
            await self.settle()
            self.now += 1 / 16
        return [[seconds for done, seconds in outcomes.result() if done is kind] for kind in (True, False)]

    async def settle(self):
        for _ in range(5):
            await asyncio.sleep(0)


@pytest.fixture
async def rush(monkeypatch):
    rush = Rush()
    monkeypatch.setattr(asyncio.get_running_loop(), "time", lambda: rush.now)
    return rush


@pytest.mark.parametrize(("seconds", "least"), [(1, 4), (3, 4), (8, 2), (15, 2)])
async def test_of_a_hundred_all_that_start_finish_in_time_and_most_others_hear_at_once(rush, seconds, least):
    answered, refused = await rush.of(*(rush.ask(LOOKING, seconds) for _ in range(100)))
    assert len(answered) >= least and max(answered) <= DEADLINE
    assert refused.count(0) >= 90 and max(refused) <= DEADLINE / 2 + 1


async def test_a_hundred_cheap_questions_are_all_answered_beside_dear_ones(rush):
    dear = [asyncio.create_task(rush.ask(LOOKING, 15)) for _ in range(2)]
    answered, _ = await rush.of(*(rush.ask(MEASURING, 1 / 8) for _ in range(100)))
    assert len(answered) == 100 and not any(task.done() for task in dear)
    await rush.of(*dear)


async def test_it_admits_more_once_turns_prove_quick_and_a_lone_question_after_any_slowness(rush):
    first, _ = await rush.of(*(rush.ask(LOOKING, 0.25) for _ in range(50)))
    second, _ = await rush.of(*(rush.ask(LOOKING, 0.25) for _ in range(50)))
    assert len(first) < len(second) == 50
    for _ in range(10):
        assert (await rush.of(rush.ask(LOOKING, 19)))[1] == []


async def test_a_server_takes_as_many_at_once_as_its_settings_say(rush):
    work = on_server(LOOKING, Limits(1000, 1, parallel=32))
    answered, _ = await rush.of(*(rush.ask(work, 15) for _ in range(32)))
    assert len(answered) == 32


@pytest.mark.parametrize("just_admitted", [False, True])
async def test_a_cancelled_question_keeps_no_place(rush, just_admitted):
    holders = [Ticket(rush.lines, Deadline(0, DEADLINE)) for _ in range(LOOKING.concurrency)]
    for holder in holders:
        await holder.acquire(LOOKING)
    waiting = asyncio.create_task(rush.ask(LOOKING, 1))
    await rush.settle()
    if just_admitted:
        holders[0].release()
    waiting.cancel()
    with suppress(asyncio.CancelledError):
        await waiting
    for holder in holders:
        holder.release()
    answered, _ = await rush.of(*(rush.ask(LOOKING, 15) for _ in holders))
    assert len(answered) == LOOKING.concurrency


async def test_a_question_with_no_deadline_never_waits(rush):
    for _ in range(100):
        await Ticket(rush.lines).acquire(LOOKING)
    assert (await rush.of(rush.ask(LOOKING, 1)))[1] == []
