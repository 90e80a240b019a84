"""Connecting a model with flags, what it does to the deadline, and the doctor's round with it."""

import json

import pytest

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.cli.doctor.agent_round import check_agent
from framelore.daemon.cli.model_flags import check_model, settings_of
from framelore.daemon.cli.parser import build_parser
from framelore.daemon.service import open_service
from framelore.query.types.messages import Question
from tests.daemon.running import framelore
from tests.models.served.chat_server import ChatServer, saying
from tests.needs import free_port
from tests.scripted import ScriptedWorkers

URL = "http://127.0.0.1:8000"
FETCH = saying(json.dumps({"calls": [{"tool": "frames", "arguments": {}}]}))


@pytest.fixture
def parsed(tmp_path):
    def parsed(*flags, file=""):
        (config := tmp_path / "framelore.toml").write_text(file)
        return build_parser().parse_args(["serve", "-c", str(config), *flags])

    return parsed


@pytest.mark.parametrize(
    ("flags", "file", "roles"),
    [
        (["--model-url", URL], "", {"answer", "plan"}),
        (["--model-url", URL], "served.images = 0", {"answer", "plan"}),
        (["--model-url", URL], 'served.roles = ["answer", "caption"]', {"answer", "caption"}),
        (["--model-url", URL], f'served.url = "{URL}/"', {"answer", "plan", "caption", "memory"}),
        ([], f'[served]\nurl = "{URL}"\nmodel = "small"\nroles = ["answer"]', {"answer"}),
    ],
)
def test_the_flag_gives_the_roles_of_questions_unless_the_settings_say_otherwise(parsed, flags, file, roles):
    served = settings_of(parsed(*flags, "--model", "large", file=file)).served
    assert (str(served.url), served.model, served.roles) == (f"{URL}/", "large", roles)


@pytest.mark.parametrize(
    ("flags", "file", "cause"),
    [
        (["--model", "large"], "", "--model needs --model-url"),
        (["--model-url", "localhost:11434"], "", "--model-url: .*like http://"),
        (["--model-url", ""], "", "--model-url: .*like http://"),
        (["--model-url", "http://me:hunter2@127.0.0.1"], "", "not in the URL"),
        (["--model-url", URL], '[served]\nurl = "http://127.0.0.1:9"\napi_key = "hunter2"', "another server"),
        (["--model-url", URL], 'served.endpoints.big.url = "http://127.0.0.1:9"', "endpoints.big has the role answer"),
    ],
)
def test_a_mistake_is_named_without_a_secret(parsed, flags, file, cause):
    with pytest.raises(InputError, match=cause) as error:
        settings_of(parsed(*flags, file=file))
    assert "hunter2" not in str(error.value)


def test_only_our_own_variable_gives_the_key_and_it_stops_no_other_command(parsed, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-service")
    assert settings_of(parsed("--model-url", URL)).served.api_key is None
    monkeypatch.setenv("FRAMELORE_SERVED__API_KEY", "sesame")
    assert settings_of(parsed("--model-url", URL)).served.api_key.get_secret_value() == "sesame"
    assert settings_of(parsed()).served.by_key() == {}


async def test_several_models_are_refused_at_the_start_and_an_absent_server_is_not(parsed):
    async with ChatServer(models=("small", "large")) as server:
        with pytest.raises(InputError, match=r"small, large\). Choose one with --model"):
            await check_model(args := parsed("--model-url", server.url), settings_of(args))
    await check_model(args := parsed("--model-url", f"http://127.0.0.1:{free_port()}"), settings_of(args))


def test_the_flag_is_refused_where_a_daemon_would_pass_over_it():
    nobody = f"http://127.0.0.1:{free_port()}"
    done = framelore("ask", "Anyone?", "--server", nobody, "--model-url", nobody)
    assert done.returncode == 2 and "to serve" in done.stderr


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [
        ({"served": {"url": URL, "roles": ["plan"]}}, [20, 20, 20]),
        ({"served": {"url": URL}}, [60, 20, 20]),
        ({"served": {"url": URL}, "answers": {"deadline_seconds": 20}}, [20, 20, 20]),
    ],
)
async def test_a_question_gets_longer_where_a_model_answers_it(tmp_path, settings, seconds):
    settings = load_settings(data=tmp_path / "data", streams={"bedroom": {"local": True}}, **settings)
    async with open_service(settings, ScriptedWorkers(), serving=True) as service:
        asked = [Question(question="Anyone?", streams=streams) for streams in (["door"], ["bedroom"], None)]
        assert [service.questions.deadline(question) for question in asked] == seconds


def verdict(answer="It is green.", evidence=(1,)):
    return saying(json.dumps({"seen": "A circle.", "answer": answer, "confidence": 3, "evidence": evidence}))


async def tried(*script, deadline=None, **endpoint):
    async with ChatServer(*script) as server:
        served, answers = {"url": server.url, **endpoint}, {"deadline_seconds": deadline}
        settings = load_settings(served=served, answers=answers, defaults={"local": True})
        return await check_agent("served", settings.served, settings, None), server.requests


async def test_the_doctor_shows_the_picture_only_once_it_is_asked_for():
    finding, requests = await tried(FETCH, verdict())
    assert finding.status == "ok", finding
    assert ["image_url" in json.dumps(request.body) for request in requests] == [False, True]


async def test_a_model_without_vision_gets_a_transcript():
    fetch = saying(json.dumps({"calls": [{"tool": "transcript", "arguments": {}}]}))
    finding, requests = await tried(fetch, verdict(), images=0, roles=["answer"])
    assert finding.status == "ok" and "is green" in json.dumps(requests[1].body), finding


@pytest.mark.parametrize(
    ("script", "settings", "status", "advice"),
    [
        ([saying("It is green.")], {}, "failed", "JSON"),
        ([verdict()], {}, "failed", "called no tool"),
        ([FETCH, verdict(evidence=[7])], {}, "failed", "no answer that cites"),
        ([FETCH, verdict("It is blue.")], {}, "failed", "vision"),
        ([FETCH, verdict()], {"context_tokens": 2048}, "failed", "Raise it to 4096"),
        ([FETCH, verdict()], {"image_tokens": 8000}, "failed", "image_tokens"),
        ([FETCH, verdict()], {"deadline": 1e-6}, "warning", "answers.deadline_seconds"),
    ],
)
async def test_the_doctor_names_what_keeps_a_model_from_being_the_agent(script, settings, status, advice):
    finding, _ = await tried(*script, **settings)
    assert finding.status == status and advice in finding.text, finding
