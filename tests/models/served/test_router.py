import asyncio
import base64
import io
import time
from contextlib import asynccontextmanager
from email.utils import formatdate

import numpy as np
import PIL.Image
import pytest
from pydantic import BaseModel
from structlog.testing import capture_logs

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.models.chat import Completion, EndpointRefused, Limits, NoReply, Prompt, Usage
from framelore.models.client import Priority
from framelore.models.served.endpoint import COOLDOWN_SECONDS, RequestSlots
from framelore.models.served.openai_chat import MAX_RESPONSE_BYTES
from framelore.models.served.router import ModelServers
from tests.models.served.chat_server import ChatServer, Response, saying
from tests.needs import free_port
from tests.scripted import ScriptedWorkers

NOON = 1_772_366_400.0
TWO = saying('{"count": 2}')


class Count(BaseModel):
    count: int


class Client:
    """ModelServers on a clock that the test moves."""

    def __init__(self, ledger):
        self.ledger, self.now, self.usage, self.tokens = ledger, NOON, Usage(), []

    @asynccontextmanager
    async def using(self, workers=None, settings=None, **served):
        settings = load_settings(served=served, **{"timezone": "UTC", **(settings or {})})
        servers = ModelServers(settings, workers, self.ledger, lambda *use: self.tokens.append(use), lambda: self.now)
        async with servers as self.servers:
            yield

    async def ask(self, role="answer", material=("How many?",), streams=("door",)):
        return await self.servers.ask(role, Prompt("Count.", material, 20), Count, streams, self.usage)


@pytest.fixture
def client(tmp_path):
    return Client(tmp_path / "tokens.json")


async def test_with_no_endpoint_nothing_is_served_and_nothing_is_degraded(client):
    async with client.using():
        assert client.servers.limits("answer", ["door"]) is None
        assert await client.ask() is None
    assert client.usage == Usage()


async def test_one_url_is_enough(client):
    async with ChatServer(TWO) as server, client.using(url=server.url):
        assert await client.ask() == Count(count=2)
    (request,) = server.requests
    system, user = request.body["messages"]
    assert request.target == "/v1/chat/completions" and "authorization" not in request.headers
    assert (request.body["model"], request.body["max_tokens"], request.body["temperature"]) == ("only-model", 20, 0)
    assert request.body["response_format"]["json_schema"]["schema"] == Count.model_json_schema()
    assert '"count"' in system["content"] and user == {"role": "user", "content": "How many?"}
    assert client.usage == Usage(100, 10) and client.tokens == [("answer", 110)]


async def test_pictures_go_as_small_jpegs_in_their_place(client):
    async with ChatServer(TWO) as server, client.using(url=server.url, image_side=64):
        await client.ask(material=("Before", np.zeros((100, 200, 3), np.uint8), "After"))
    before, picture, after = server.requests[0].body["messages"][1]["content"]
    jpeg = PIL.Image.open(io.BytesIO(base64.b64decode(picture["image_url"]["url"].split(",")[1])))
    assert (before["text"], jpeg.format, jpeg.size, after["text"]) == ("Before", "JPEG", (64, 32), "After")


async def test_a_named_endpoint_takes_its_roles_with_its_own_fields(client):
    async with ChatServer(TWO) as vision, ChatServer(TWO) as text:
        writer = {"url": f"{text.url}/openai/?version=2", "model": "writer", "api_key": "sesame", "roles": ["memory"]}
        writer |= {"images": 0, "context_tokens": 4096, "omit": ["temperature"], "extra": {"seed": 7}}
        async with client.using(url=vision.url, endpoints={"writer": writer}):
            assert client.servers.limits("memory", ["door"]) == Limits(4096, 0)
            await client.ask("memory")
            await client.ask("caption")
    (request,), (other,) = text.requests, vision.requests
    assert request.target == "/openai/chat/completions?version=2"
    assert request.headers["authorization"] == "Bearer sesame" and "authorization" not in other.headers
    assert (request.body["model"], request.body["seed"]) == ("writer", 7) and "temperature" not in request.body


async def test_a_choice_of_models_is_left_to_the_user(client):
    async with ChatServer(TWO, models=("small", "large")) as server, client.using(url=server.url):
        with pytest.raises(EndpointRefused, match=r"small, large.*model"):
            await client.ask()


@pytest.mark.parametrize("text", ['```json\n{"count": 2}\n```', '<think>{"count": 1}?</think> Sure: {"count": 2}'])
async def test_the_object_is_found_in_a_reply_that_ignores_the_format(client, text):
    async with ChatServer(saying(text, tokens=None)) as server, client.using(url=server.url):
        assert await client.ask() == Count(count=2)
    assert client.usage.prompt_tokens > 0 and client.usage.completion_tokens > 0


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (saying("Two people."), "not JSON"),
        (saying(None), "empty"),
        (saying('{"count": "many"}'), "does not fit its schema (count"),
        (saying('{"count": 2}', "length"), "cut off"),
        (saying('{"count": 2, "share": NaN}'), "not JSON"),
        (saying('{"count": 2, "deep": ' + "[" * 40 + "]" * 40 + "}"), "nested more than"),
        (saying('{"count": 2}', "repetition"), "repeated itself"),
        (saying(None, "content_filter"), "content filter"),
        (Response(body={"choices": [{"message": {"refusal": "I can't."}}]}), "refused: I can't."),
        (Response(body={"choices": [{"message": {"reasoning": "So"}, "finish_reason": "length"}]}), "thinking"),
        (saying("a" * MAX_RESPONSE_BYTES), "bytes"),
        (Response(body="[" * 100_000), "not a chat completion"),
        (Response(body=""), "not a chat completion"),
        (Response(body={"choices": []}), "not a chat completion"),
    ],
)
async def test_nonsense_is_announced_and_the_next_call_is_still_made(client, response, reason):
    async with ChatServer(response, TWO) as server, client.using(url=server.url):
        assert await client.ask() is None
        assert await client.ask() == Count(count=2)
    (degraded,) = client.usage.degraded
    assert reason in degraded


async def test_a_failure_that_comes_with_200_is_retried_and_an_error_object_gives_its_words(client, monkeypatch):
    monkeypatch.setattr("framelore.models.served.endpoint.FIRST_RETRY_SECONDS", 0)
    error = {"error": {"message": "The prompt is too long.", "type": "BadRequestError", "param": None, "code": 400}}
    no_date = Response(503, headers={"Retry-After": "Sun, 01 Mar 99999999999 12:00:00 GMT"})
    script = [saying('{"count": 1}', "abort"), Response(body=error), no_date, TWO, Response(400, error)]
    async with ChatServer(*script) as server, client.using(url=server.url, retries=3):
        assert await client.ask() == Count(count=2)
        with pytest.raises(EndpointRefused, match=r"\(400\): The prompt is too long"):
            await client.ask()


async def test_a_retry_waits_as_long_as_the_server_asks(client):
    async with ChatServer(Response(429, headers={"Retry-After": 1}), TWO) as server, client.using(url=server.url):
        began = time.monotonic()
        assert await client.ask() == Count(count=2)
        assert time.monotonic() - began >= 1


@pytest.mark.parametrize("wait", ["600", formatdate(NOON + 600, usegmt=True)])
async def test_a_long_retry_after_is_kept_without_holding_up_the_caller(client, wait):
    async with ChatServer(Response(503, headers={"Retry-After": wait}), TWO) as server, client.using(url=server.url):
        assert await client.ask() is None
        client.now += 599
        assert await client.ask() is None
        client.now += 2
        assert await client.ask() == Count(count=2)


async def test_an_absent_server_is_left_alone_and_then_tried_once(client):
    async with ChatServer(Response(503, "loading")) as server, client.using(url=server.url, retries=1):
        assert [await client.ask("caption") for _ in range(5)] == [None] * 5
        assert len(server.requests) == 2
        client.now += COOLDOWN_SECONDS
        await asyncio.gather(*(client.ask("caption") for _ in range(3)))
        assert len(server.requests) == 3
        client.now += COOLDOWN_SECONDS
        server.script = [TWO]
        assert await client.ask("caption") and await client.ask("caption")
    assert client.usage.degraded == ["caption: the server failed (503): loading"] * 8


async def test_a_refused_connection_is_an_outage(client):
    async with client.using(url=f"http://127.0.0.1:{free_port()}", retries=0):
        assert await client.ask() is None
    assert "can't reach 127.0.0.1" in client.usage.degraded[0]


async def test_a_server_that_never_answers_is_given_up(client):
    hanging = saying("", after=asyncio.Event())
    async with ChatServer(hanging) as server, client.using(url=server.url, model="any", timeout_seconds=0.2):
        assert await client.ask() is None
    assert client.usage.degraded == ["answer: no answer in 0.2 s"] and len(server.requests) <= 1


@pytest.mark.parametrize(("status", "advice"), [(400, "context_tokens"), (401, "api_key"), (404, "url")])
async def test_a_refusal_is_loud_and_never_shows_the_key(client, status, advice):
    async with ChatServer(Response(status, "no key sesame")) as server, client.using(url=server.url, api_key="sesame"):
        with capture_logs() as logs:
            assert await client.ask("caption") is None
            with pytest.raises(EndpointRefused, match=f"^served: .*{status}.*{advice}") as refusal:
                await client.ask("answer")
    assert len(server.requests) == 2 and [entry["log_level"] for entry in logs] == ["error", "error"]
    assert str(status) in client.usage.degraded[0]
    assert "sesame" not in f"{logs} {refusal.value} {client.usage}"


@pytest.mark.parametrize(
    ("response", "error"), [(Response(503), NoReply), (saying("Two."), NoReply), (Response(400), EndpointRefused)]
)
async def test_without_fallback_a_failure_raises_and_leaves_no_trace(client, response, error):
    async with ChatServer(response, TWO) as server, client.using(url=server.url, fallback=False, retries=0):
        with pytest.raises(error, match=r"^served: "):
            await client.ask("memory")
        assert await client.ask("memory") == Count(count=2)
    assert not client.usage.degraded


async def test_a_question_finds_a_place_while_captions_fill_the_rest(client):
    release = asyncio.Event()
    slow = saying('{"count": 1}', after=release)
    async with ChatServer(slow, slow, TWO) as server, client.using(url=server.url, parallel=3):
        captions = asyncio.gather(*(client.ask("caption") for _ in range(5)))
        await server.received(2)
        assert await client.ask() == Count(count=2)
        assert len(server.requests) == 3
        release.set()
        assert all(await captions)


async def test_waiting_questions_go_first_and_a_cancelled_one_gives_way():
    places, order = RequestSlots(1), []

    async def take(name, for_question):
        async with places.take(for_question):
            order.append(name)
            await asyncio.sleep(0)

    async with places.take(False):
        waiting = [("first caption", False), ("cancelled", True), ("question", True), ("second caption", False)]
        tasks = [asyncio.create_task(take(*turn)) for turn in waiting]
        await asyncio.sleep(0)
        tasks.pop(1).cancel()
        assert order == []
    await asyncio.gather(*tasks)
    assert order == ["question", "first caption", "second caption"]


async def test_the_budget_keeps_a_share_for_questions_across_restarts_until_the_local_midnight(client):
    async with ChatServer(TWO) as server:
        served = {"url": server.url, "daily_tokens": 440, "question_share": 0.5, "settings": {"timezone": "Asia/Tokyo"}}
        async with client.using(**served):
            assert [bool(await client.ask("caption")) for _ in range(3)] == [True, True, False]
        async with client.using(**served):
            assert await client.ask("memory") is None
            assert [bool(await client.ask()) for _ in range(3)] == [True, True, False]
            client.now += 3 * 3600
            assert await client.ask("caption")
    assert "kept for questions" in client.usage.degraded[0] and "spent" in client.usage.degraded[-1]


async def test_parallel_requests_cannot_overspend_together(client):
    async with ChatServer(TWO) as server, client.using(url=server.url, daily_tokens=100):
        replies = await asyncio.gather(*(client.ask() for _ in range(4)))
    assert sum(map(bool, replies)) == 1


async def test_a_damaged_ledger_does_not_stop_the_start(client):
    client.ledger.write_text("{")
    async with ChatServer(TWO) as server, client.using(url=server.url, daily_tokens=1000):
        assert await client.ask()


@pytest.mark.parametrize("streams", [["nursery"], ["door", "nursery"], []])
@pytest.mark.parametrize(
    "settings",
    [{"streams": {"nursery": {"local": True}}}, {"defaults": {"local": True}, "streams": {"door": {"local": False}}}],
)
async def test_nothing_of_a_local_stream_is_sent(client, settings, streams):
    async with ChatServer(TWO) as server, client.using(url=server.url, settings=settings):
        assert client.servers.limits("answer", streams) is None
        assert await client.ask(streams=streams) is None
        assert not server.requests and not client.usage.degraded
        assert await client.ask(streams=["door"])


async def test_a_local_stream_may_use_a_model_in_process(client):
    workers = ScriptedWorkers(chat=lambda *_: Completion('{"count": 2}'))
    async with client.using(workers, {"defaults": {"local": True}}, transformers="some/model"):
        assert await client.ask("caption") == await client.ask("plan") == Count(count=2)
    assert [call.priority for call in workers.calls] == [Priority.MEMORY, Priority.QUESTION]


async def test_no_more_pictures_are_sent_than_the_endpoint_takes(client):
    async with ChatServer(TWO) as server, client.using(url=server.url, images=2):
        assert await client.ask(material=(np.zeros((8, 8, 3), np.uint8),) * 5)
        assert await client.ask(material=("word " * 50_000,)) is None
    (request,) = server.requests
    assert [part["type"] for part in request.body["messages"][1]["content"]].count("image_url") == 2
    assert "context_tokens" in client.usage.degraded[0]


LOOPBACK = "http://127.0.0.1:8000"


@pytest.mark.parametrize(
    ("served", "message"),
    [
        ({"url": "127.0.0.1:8000"}, "served.url"),
        ({"url": "http://me:sesame@127.0.0.1"}, "served.url: give the key as api_key"),
        ({"url": LOOPBACK, "api_key": "open\nsesame"}, "served.api_key"),
        ({"url": LOOPBACK, "transformers": "some/model"}, "not both"),
        ({"url": LOOPBACK, "images": 0}, "roles without caption"),
        ({"url": LOOPBACK, "roles": ["judge"]}, "served.roles"),
        ({"url": LOOPBACK, "extra": {"stream": True}}, "can't set stream"),
        ({"model": "large"}, "model needs url"),
        ({"endpoints": {"a": {"model": "large"}}}, "endpoints.a needs url"),
        ({"endpoints": {"a": {"url": LOOPBACK}, "b": {"url": LOOPBACK}}}, "a and b both have the role"),
    ],
)
def test_wrong_settings_are_named(served, message):
    with pytest.raises(InputError, match=message) as error:
        load_settings(served=served)
    assert "sesame" not in str(error.value)
