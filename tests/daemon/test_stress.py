"""Awkward words, many questions at once, and a model server that never replies."""

import asyncio
import sys
from collections import Counter
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from framelore.query.admission import Workload
from framelore.query.embedded import answering
from framelore.query.grammar.length import MAX_CHARACTERS, MAX_WORDS_AND_MARKS, TooLong, check_length
from framelore.query.types.context import Result
from tests.daemon.page.rig import daemon, uploaded, yard
from tests.daemon.running import PATIENCE
from tests.models.served.chat_server import ChatServer
from tests.models.served.test_circuit_breaker import never, skip  # noqa: F401

READERS = {"read_question", "read_times", "matcher_of", "mend", "parse_expression"}


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return yard(tmp_path_factory.mktemp("film") / "yard.mkv", seconds=9)


async def ask(http, question, **fields):
    return (await http.post("/api/ask", json={"question": question, **fields})).json()


async def test_what_is_too_much_to_read_is_refused_with_its_limit(tmp_path, film):
    async with daemon(tmp_path) as http:
        await uploaded(http, film)
        for question, options, limit in [
            ("dog" + " ?" * MAX_WORDS_AND_MARKS, None, f"at most {MAX_WORDS_AND_MARKS} words"),
            ("Who came first?", ["a dog " * 600] * 26, "the options are too long"),
        ]:
            answer = await ask(http, question, options=options)
            assert answer["bad_input"] and limit in answer["error"]
        watch = await http.post("/api/watches/test", json={"when": "a dog or " * 100 + "a dog appears"})
        assert watch.status_code == 400
        assert (await ask(http, ("how many " + "red dogs or " * 400)[:3900]))["status"] == "unknown"
        assert (await ask(http, "Who came first?", options=["a dog or a dog"] * 26))["error"] is None


def test_the_longest_prose_is_read_in_any_script_and_a_follow_up_cannot_outgrow_it():
    for sentence in ("Did the van stop at the gate, and who got out? ", "क्या कोई दरवाज़े पर आया था? ", "有人来过吗？"):
        check_length((sentence * 1000)[: 4000 if " " in sentence else 3000])
    with pytest.raises(TooLong):
        check_length("a" * (MAX_CHARACTERS + 1))


async def test_a_users_words_are_not_read_on_the_event_loop(tmp_path, film):
    on_loop = set()

    def note(frame, event, _):
        code = frame.f_code
        if event == "call" and "framelore" in frame.f_globals.get("__name__", ""):
            on_loop.add((Path(code.co_filename).stem, code.co_name))

    async with daemon(tmp_path) as http:
        await uploaded(http, film)
        sys.setprofile(note)
        try:
            answers = [
                await ask(http, question, conversation="one", **fields)
                for question, fields in [
                    ("Audit: was there a dog in the first 8 seconds, apart from a chair?", {}),
                    ("And a person?", {}),
                    ("What is in the yard?", {"options": ["a dog", "a chair"]}),
                ]
            ]
            watch = await http.post("/api/watches/test", json={"when": "a dog appears after 10pm"})
            search = await http.get("/api/search", params={"q": "parcel OR gate", "exact": True})
        finally:
            sys.setprofile(None)
    assert [answer["error"] for answer in answers] == [None] * 3 and watch.is_success and search.json()["items"]
    assert ("questions", "read") in on_loop
    assert READERS.isdisjoint(name for _, name in on_loop)


async def test_of_a_hundred_questions_those_admitted_finish_and_the_rest_are_told_when(tmp_path, film, monkeypatch):
    release, running = asyncio.Event(), []

    async def recall(context):
        running.append(context)
        await release.wait()
        return Result("Finished.", known=False, final=True)

    monkeypatch.setattr(answering, "_answer_open", recall)
    monkeypatch.setattr(answering, "LOOKING", Workload("looking", 2, PATIENCE, 0.5))
    async with daemon(tmp_path) as http:
        await uploaded(http, film)
        question = {"question": "What is in the yard?", "method": "recall"}
        dear = [asyncio.create_task(http.post("/api/ask", json=question)) for _ in range(100)]
        async with asyncio.timeout(PATIENCE):
            while sum(task.done() for task in dear) + len(running) < 100:
                await asyncio.sleep(0.05)
        cheap = await asyncio.gather(*(ask(http, "Was there a dog?") for _ in range(90)))
        assert {answer["value"] for answer in cheap} == {True}
        release.set()
        replies = await asyncio.gather(*dear)
        assert Counter(reply.status_code for reply in replies) == {200: 2, 429: 98}
        for reply in replies:
            assert reply.json()["answer"] == "Finished." if reply.is_success else int(reply.headers["retry-after"]) > 0
        assert 'framelore_dropped_total{stage="questions",stream=""} 98' in (await http.get("/metrics")).text
        assert (await http.post("/api/ask", json=question)).is_success


async def test_a_silent_server_keeps_neither_readiness_nor_answers_back(tmp_path, film, skip):  # noqa: F811
    async with daemon(tmp_path) as http:
        await uploaded(http, film)
    async with ChatServer(never()) as server:
        served = {"url": server.url, "model": "any", "timeout_seconds": 10 * PATIENCE}
        async with daemon(tmp_path, served=served, defaults={"stages": ["sightings"]}) as http:
            assert not server.requests
            with capture_logs() as logs:
                first = asyncio.create_task(ask(http, "Was there a dog?"))
                await server.received(1)
                await skip(PATIENCE / 2)
                for answer in (await first, await ask(http, "Was there a dog?")):
                    assert answer["value"] is True and "no answer in" in answer["degraded"][0]
            assert "model endpoint does not reply" in [entry["event"] for entry in logs]
            assert 'framelore_model_server_up{endpoint="served"} 0' in (await http.get("/metrics")).text
            assert (await http.get("/readyz")).is_success
