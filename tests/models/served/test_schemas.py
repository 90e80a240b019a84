"""Each schema that is sent, as llama.cpp and xgrammar turn it into a grammar."""

import ast
import json
from importlib import import_module

import pytest

from framelore.memory.identity.salient import Proposals
from framelore.memory.scenes.captioner import CaptionReply
from framelore.models.chat import Completion, NoReply
from framelore.models.served.endpoint import PROBE_SCHEMA
from framelore.models.served.prompts import flat_schema, read_reply
from framelore.query.agent.loop import Turn
from framelore.query.agent.verdicts import Verdict
from tests.needs import ROOT

TEXT = 'A sign says "Zoë\\Tür".\nIt is red.'


def reply_types():
    """Each model that is named in a call to a served step."""
    found = set()
    for path in (path for folder in ("memory", "query") for path in (ROOT / folder).rglob("*.py")):
        for call in (node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Call)):
            if ast.unparse(call.func).endswith(("served.ask", "exhibits.ask", "ask_served", "ask_verdict", "_look")):
                module = import_module(".".join(["framelore", *path.relative_to(ROOT).with_suffix("").parts]))
                found |= {getattr(module, getattr(argument, "id", ""), None) for argument in call.args}
    return sorted({Verdict, *(one for one in found if hasattr(one, "model_json_schema"))}, key=repr)


@pytest.fixture
def acceptors(llama_grammar):
    """Whether xgrammar's and llama.cpp's grammar of a schema take a reply. xgrammar runs both."""
    import xgrammar

    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), max_threads=1)

    def takes(grammar, reply):
        matcher = xgrammar.GrammarMatcher(grammar, terminate_without_stop_token=True)
        return matcher.accept_string(json.dumps(reply, ensure_ascii=False)) and matcher.is_terminated()

    def acceptors(schema):
        # xgrammar wants an empty alternative written out.
        theirs = llama_grammar(schema).replace("::= |", '::= "" |')
        grammars = [compiler.compile_json_schema(schema), compiler.compile_grammar(theirs)]
        return lambda reply: [takes(grammar, reply) for grammar in grammars]

    return acceptors


def example(schema):
    """With every field, in the order in which it is declared."""
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: example(field) for name, field in schema.get("properties", {}).items()}
    if schema["type"] == "array":
        return [example(schema["items"])]
    if schema.get("format") == "date-time":
        return "2026-03-01T08:00:00+01:00"
    return {"string": TEXT, "integer": 2, "number": 2.5, "boolean": True}[schema["type"]]


def changed(value):
    """Each way to leave out one field, to move one to the end, or to add one, at any depth."""
    if isinstance(value, list):
        yield from ([one] for one in changed(value[0]))
    elif isinstance(value, dict):
        yield value | {"stray": 1}
        for name, field in value.items():
            rest = {key: other for key, other in value.items() if key != name}
            yield from (rest, rest | {name: field})
            yield from (value | {name: one} for one in changed(field))


def test_the_reply_types_are_found():
    assert {"Turn", "Verdict", "Narrative"} <= {one.__name__ for one in reply_types()}


@pytest.mark.parametrize("reply", reply_types(), ids=lambda reply: reply.__name__)
@pytest.mark.real
def test_both_take_the_declared_order_and_escapes_and_agree_on_the_rest(reply, acceptors):
    schema = flat_schema(reply)
    accepted, whole = acceptors(schema), example(schema)
    assert accepted(whole) == [True, True]
    assert read_reply(Completion(json.dumps(whole)), reply) == reply.model_validate(whole)
    assert [other for other in changed(whole) if len(set(accepted(other))) > 1] == []


@pytest.mark.real
def test_a_call_takes_any_arguments(acceptors):
    schema = flat_schema(Turn)
    call = {"tool": "frames", "arguments": {"since": "0:05", "count": 4, "sheet": True, "region": [0, 0, 0.5, 1]}}
    assert acceptors(schema)(example(schema) | {"calls": [call]}) == [True, True]


@pytest.mark.real
@pytest.mark.parametrize("reply", [Turn, Verdict])
def test_a_verdict_cannot_close_before_its_evidence(acceptors, reply):
    schema = flat_schema(reply)
    bare = {name: value for name, value in example(schema).items() if name != "evidence"}
    assert acceptors(schema)(bare) == [False, False]


@pytest.mark.real
def test_both_take_the_reply_to_a_probe(acceptors):
    assert acceptors(PROBE_SCHEMA)({}) == [True, True]


def test_lengths_are_held_on_our_side():
    def read(fields, reply):
        return read_reply(Completion(json.dumps(fields)), reply)

    assert read({"caption": "1500 " * 101}, CaptionReply).caption == "1500 " * 99 + "1500…"
    assert read({"caption": "猫" * 501}, CaptionReply).caption == "猫" * 499 + "…"
    kite = {"label": "kite", "type": "object", "description": "red " * 60, "frames": [0]}
    assert read({"salient": [kite]}, Proposals).salient[0].description == "red " * 49 + "red…"
    with pytest.raises(NoReply, match="caption"):
        read({"caption": ""}, CaptionReply)


def test_a_reply_that_runs_on_to_its_token_limit_is_used_only_if_nothing_that_is_kept_is_missing():
    def read(text, reply):
        return read_reply(Completion(text, cut_off=True), reply)

    assert read('{"caption": "' + "1500 " * 101 + "a \\", CaptionReply).caption == "1500 " * 99 + "1500…"
    for text, reply in [
        ('{"caption": "A car is not', CaptionReply),
        ('{"salient": [{"label": "kite", "type": "object", "description": "' + "red " * 60, Proposals),
        ("[1, 2", CaptionReply),
    ]:
        with pytest.raises(NoReply, match="cut off"):
            read(text, reply)
