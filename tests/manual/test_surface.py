"""What the manual lists, held against what the code has."""

import inspect
import re
from typing import get_args

import framelore
from framelore.daemon.cli.parser import build_parser
from framelore.daemon.core.metrics import Metrics
from framelore.ingest.types.observations import GapReason
from framelore.models.workers.queue import LANES, NICENESS
from framelore.query.types.messages import Answer, Question
from tests.daemon.yard import application
from tests.manual.pages import code, first_column, rows, section
from tests.needs import ROOT

COMMON_FLAGS = {"--help", "--config", "--data", "--json", "--server"}
SHORTHANDS = {"WINDOW": "--stream --since --until", "SERVED": "--model-url --model"}


def test_every_command_is_listed_with_its_flags():
    (parsers,) = (action.choices for action in build_parser()._actions if isinstance(action.choices, dict))
    listed = {}
    for usage in first_column(section("api.md", "Commands")):
        whole = re.sub("|".join(SHORTHANDS), lambda found: SHORTHANDS[found[0]], usage)
        listed.setdefault(usage.split()[0], set()).update(re.findall(r"--[\w-]+", whole))

    def flags(parser):
        spellings = ([flag for flag in action.option_strings if flag.startswith("--")] for action in parser._actions)
        return {one[0] for one in spellings if one} - COMMON_FLAGS

    assert listed == {name: flags(parser) for name, parser in parsers.items()}


def test_every_python_name_is_listed_with_its_parameters():
    listed = {re.search(r"\w+", usage)[0]: usage for usage in first_column(section("api.md", "Python"))}
    methods = {name: method for name, method in vars(framelore.Memory).items() if not name.startswith("_")}
    assert listed.keys() == {*framelore.__all__, *methods}
    for name, function in {**methods, "Memory": framelore.Memory}.items():
        parameters = [one for one in inspect.signature(function).parameters if one != "self"]
        assert re.findall(r"[(, *](\w+)", listed[name]) == parameters


async def test_every_route_is_listed(tmp_path):
    async with application(tmp_path / "data") as (app, _):
        served = {(method.upper(), path) for path, methods in app.openapi()["paths"].items() for method in methods}
    listed = set()
    for usage in first_column(section("api.md", "HTTP")):
        methods, _, path = usage.rpartition(" ")
        listed |= {(method, path.partition("?")[0]) for method in methods.split(", ")}
    listed = listed - {("POST", "/api/tools/{name}")} | {
        ("POST", f"/api/tools/{name}") for name in first_column(section("api.md", "Tools"))
    }
    assert listed == served | {("GET", "/"), ("GET", "/openapi.json"), ("POST", "/mcp")}


def test_every_metric_is_listed_with_its_labels():
    def usage(metric):
        (family,) = metric.describe()
        labels = ",".join(metric._labelnames)
        return family.name + "_total" * (family.type == "counter") + (f"{{{labels}}}" if labels else "")

    listed = [name for name in first_column(section("api.md", "Metrics")) if name.startswith("framelore_")]
    assert sorted(listed) == sorted(usage(one) for name, one in vars(Metrics()).items() if not name.startswith("_"))


def test_every_prometheus_rule_is_listed():
    rules = re.findall(r"- alert: (\w+)", (ROOT / "deploy" / "prometheus" / "rules.yml").read_text())
    assert sorted(first_column(section("operations.md", "Prometheus"))) == sorted(rules)


def test_every_field_of_a_question_and_an_answer_is_listed():
    assert set(first_column(section("api.md", "Question"))) == set(Question.model_fields)
    assert set(first_column(section("api.md", "Answer"))) == set(Answer.model_fields) - {
        "id",
        "question",
        "plan",
        "steps",
    }


def test_every_reason_for_a_gap_is_listed():
    assert set(first_column(section("api.md", "Gaps"))) == {*get_args(GapReason), "waiting"}


def test_every_worker_is_listed_with_its_models():
    in_words = {"screen_text": None, "chat": None, "phrases": "image_text"}
    workers = rows(section("capacity.md", "Workers"))
    listed = {code(kind)[0]: (set(code(held)), int(nice)) for kind, held, nice in workers}
    assert listed == {
        kind: ({in_words.get(part, part) for part in parts} - {None}, NICENESS[kind]) for kind, parts in LANES.items()
    }


def test_the_log_says_what_an_operator_is_told_to_look_for():
    folders = ("daemon", "memory", "models")
    source = " ".join(file.read_text() for folder in folders for file in (ROOT / folder).rglob("*.py"))
    assert [words for words in first_column(section("operations.md", "Logs")) if f'"{words}' not in source] == []
