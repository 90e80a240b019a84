"""How the agent ends, whatever the model replies."""

import json

import pytest

from framelore.config.settings import Settings
from framelore.models.served.router import ModelServers
from framelore.query.agent.loop import MAX_CALLS, MAX_ROUNDS, MAX_WASTED_ROUNDS
from tests.models.served.chat_server import ChatServer, saying
from tests.query.agent.rig import GIVE_UP, calling, filmed, id_of, lines, model, workers
from tests.query.street import START, asking, said, seen

HOME = (filmed(0, 60), said(5, "The oven is on."), said(47, "The cake is ready."), seen("person", 10, 20, "red"))


def stating(answer, *words, **fields):
    return lambda prompt: {"answer": answer, "confidence": 3, "evidence": [id_of(prompt, w) for w in words], **fields}


async def answered(folder, served, question="What is ready?", **fields):
    async with asking(folder, workers(), *HOME, served=served) as ask:
        return await ask(question, **fields)


async def test_one_request_settles_a_plain_question(tmp_path):
    answer = await answered(tmp_path, served := model(stating("The cake.", "cake", choice=1)), options=["Tea", "Cake"])
    assert (answer.status, answer.method, answer.answer, answer.choice) == ("answered", "agent", "The cake.", 1)
    assert [one.time.timestamp() - START for one in answer.evidence] == [47] and len(served.prompts) == 1


async def test_a_wrong_call_is_explained_and_can_be_mended(tmp_path):
    served = model(calling("mentions", phrase="cake"), calling("mentions", phrases=["cake"]), stating("Once.", "cake"))
    assert (await answered(tmp_path, served)).status == "answered"
    assert any("phrases" in line.get("error", "") for line in lines(served.prompts[1]))
    assert any(line.get("tool") == "mentions" and line.get("total") == 1 for line in lines(served.prompts[2]))


@pytest.mark.parametrize(
    "turn",
    [
        calling("transcript"),
        calling("open_the_door"),
        calling("frames", count="many", region=[1, 1, 0, 0]),
        {"answer": "A pie.", "confidence": 3, "evidence": [999]},
        {"answer": "A pie.", "confidence": 3, "evidence": [-1, 0], "value": False},
        {"answer": "A pie.", "confidence": 3},
        {"answer": "A pie, for {seconds}.", "confidence": 3, "between": [1]},
        {"answer": "A pie, for {seconds}.", "confidence": 3, "between": [1, 1]},
        {"answer": " ", "confidence": 3, "evidence": [1]},
    ],
)
async def test_a_model_that_keeps_to_a_mistake_ends_in_unknown(tmp_path, turn):
    answer = await answered(tmp_path, served := model(turn))
    assert (answer.status, answer.evidence) == ("unknown", []) and "pie" not in answer.answer
    assert len(served.prompts) <= MAX_WASTED_ROUNDS + 2


async def test_a_model_that_never_stops_calling_is_stopped(tmp_path):
    def more(_):
        calls = [{"tool": "coverage", "arguments": {"cursor": 100 * len(served.prompts) + n}} for n in range(50)]
        return {"calls": calls}

    answer = await answered(tmp_path, served := model(more), explain=True)
    assert answer.status == "unknown" and len(served.prompts) == MAX_ROUNDS
    assert sum(step.text.startswith("Calling") for step in answer.steps) == MAX_CALLS * (MAX_ROUNDS - 1)


async def test_a_guess_is_unknown_and_keeps_its_choice(tmp_path):
    answer = await answered(tmp_path, model(GIVE_UP | {"choice": 1, "value": True}), options=["Tea", "Cake"])
    assert (answer.status, answer.value, answer.choice) == ("unknown", None, 1)


@pytest.mark.parametrize(
    ("text", "told", "value"), [("It took {seconds} seconds.", "It took 42 s", 42), ("Twice.", "Twice.", 2)]
)
async def test_code_measures_between_two_items_where_the_answer_has_a_place_for_it(tmp_path, text, told, value):
    def measured(prompt):
        return {"answer": text, "confidence": 3, "value": 2, "between": [id_of(prompt, "cake"), id_of(prompt, "oven")]}

    answer = await answered(tmp_path, model(measured))
    assert answer.answer.startswith(told) and answer.value == value and len(answer.evidence) == 2


async def test_the_last_round_comes_once_the_tokens_are_spent(tmp_path):
    costly = saying(json.dumps(calling("transcript")), tokens=(90_000, 10))
    async with (
        ChatServer(costly, saying(json.dumps({"seen": ""} | GIVE_UP))) as server,
        ModelServers(Settings(served={"url": server.url}), None, tmp_path / "tokens.json") as servers,
    ):
        assert (await answered(tmp_path, servers)).status == "unknown"
    offered = ["calls" in one.body["response_format"]["json_schema"]["schema"]["properties"] for one in server.requests]
    assert offered == [True, False]


@pytest.mark.parametrize("nonsense", ["Certainly!", '{"calls": "all"}', '{"confidence": 9}', ""])
async def test_nonsense_falls_back_on_the_embedded_answer_and_says_so(tmp_path, real_workers, nonsense):
    async with (
        ChatServer(saying(nonsense)) as server,
        ModelServers(Settings(served={"url": server.url}), None, tmp_path / "tokens.json") as servers,
        asking(tmp_path, real_workers, filmed(0, 60), seen("car", 10, 20, "red"), served=servers) as ask,
    ):
        answer = await ask("How many cars were there?")
    assert (answer.status, answer.value) == ("answered", 1) and answer.degraded[0].startswith("answer: ")
