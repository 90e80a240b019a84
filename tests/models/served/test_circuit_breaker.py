"""A server that takes requests, and replies late or never."""

import asyncio

import pytest
from structlog.testing import capture_logs

from framelore.models.chat import Deadline, NoReply, Usage
from framelore.models.served.endpoint import PROBE
from tests.models.served.chat_server import ChatServer, saying
from tests.models.served.test_router import TWO, Client, Count

DEADLINE = 1000


@pytest.fixture
def client(tmp_path):
    return Client(tmp_path / "tokens.json")


@pytest.fixture
async def skip(monkeypatch):
    """Moves the event loop's clock on, and lets what is then due run."""
    loop, ahead = asyncio.get_running_loop(), [0]
    monkeypatch.setattr(loop, "time", lambda real=loop.time: real() + ahead[0])

    async def skip(seconds):
        ahead[0] += seconds
        for _ in range(50):
            await asyncio.sleep(0)

    return skip


def never():
    return saying("", after=asyncio.Event())


def using(client, server, **served):
    served = {"url": server.url, "model": "any", "timeout_seconds": 10 * DEADLINE, **served}
    return client.using(settings={"answers": {"deadline_seconds": DEADLINE}}, **served)


def live(client, role="answer"):
    client.usage = Usage(deadline=Deadline(asyncio.get_running_loop().time(), DEADLINE))
    return asyncio.create_task(client.ask(role))


async def until_up(client):
    while not client.servers.up()["served"]:
        await asyncio.sleep(0.01)


async def test_the_first_question_keeps_half_its_time_later_ones_do_not_wait_and_it_recovers(client, skip):
    with capture_logs() as logs:
        async with ChatServer(never(), never(), TWO) as server, using(client, server):
            first = live(client)
            await server.received(1)
            await skip(0.4 * DEADLINE)
            assert not first.done() and client.servers.up() == {"served": True}
            await skip(0.1 * DEADLINE)
            assert await first is None and "no answer in 5" in client.usage.degraded[0]
            assert client.servers.up() == {"served": False}

            await skip(10)
            await server.received(2)
            client.now += 3600
            assert await live(client) is None and "no answer" in client.usage.degraded[0]
            assert len(server.requests) == 2

            # The first probe is never answered either.
            await skip(DEADLINE)
            await skip(10)
            await until_up(client)
            assert await live(client) == Count(count=2)
    assert [request.body["max_tokens"] for request in server.requests] == [20, PROBE.max_tokens, PROBE.max_tokens, 20]
    assert [entry["event"] for entry in logs] == ["model endpoint does not reply", "model endpoint replies again"]


async def test_after_a_timeout_no_question_is_spent_on_trying_again(client, skip):
    async with ChatServer(never()) as server, using(client, server):
        caption = asyncio.create_task(client.ask("caption"))
        await server.received(1)
        await skip(10 * DEADLINE)
        assert await caption is None
        client.now += 3600
        assert await live(client) is None


async def test_work_with_no_deadline_still_waits_for_a_slow_server(client, skip):
    release = asyncio.Event()
    async with ChatServer(saying('{"count": 2}', after=release)) as server, using(client, server):
        question = live(client)
        await server.received(1)
        await skip(DEADLINE / 2)
        assert await question is None
        client.usage = Usage()
        replayed = asyncio.create_task(client.ask())
        await server.received(2)
        await skip(5 * DEADLINE)
        release.set()
        assert await replayed == Count(count=2) and client.servers.up() == {"served": True}


async def test_a_server_that_replies_to_others_gets_longer_and_is_not_called_down(client, skip):
    async with ChatServer(never(), TWO) as server, using(client, server):
        slow = live(client)
        await server.received(1)
        assert await client.ask("caption")
        await skip(0.7 * DEADLINE)
        assert not slow.done()
        await skip(0.1 * DEADLINE)
        assert await slow is None and "too slow" in client.usage.degraded[0]
        assert client.servers.up() == {"served": True}


async def test_a_plan_does_not_queue_for_long(client, skip):
    async with ChatServer(never()) as server, using(client, server, parallel=1):
        first = live(client, "plan")
        await server.received(1)
        second = live(client, "plan")
        while not second.done():
            await asyncio.sleep(0.02)
            await skip(DEADLINE / 100)
        assert "busy" in client.usage.degraded[0] and not first.done()
        first.cancel()


async def test_without_fallback_the_silence_is_the_error(client, skip):
    async with ChatServer(never()) as server, using(client, server, fallback=False):
        question = live(client)
        await server.received(1)
        await skip(0.9 * DEADLINE)
        assert not question.done()
        await skip(0.05 * DEADLINE)
        with pytest.raises(NoReply, match="served: no answer in"):
            await question
        assert client.servers.up() == {"served": False}
