"""Whatever a message holds, it is taken or refused with its cause."""

import json

import pytest
import websockets
from hypothesis import given
from hypothesis import strategies as st

from framelore.config.errors import InputError
from framelore.config.safe_json import MAX_DEPTH, TOO_DEEP, parse_json
from framelore.config.webrtc import WebRtcSettings
from framelore.daemon.core.parsing import BadMessage, read_plain_or_json
from framelore.daemon.http.limits import MAX_JSON_BYTES
from framelore.ingest.sources.webrtc.peers import Peers
from framelore.models.chat import Completion, NoReply
from framelore.models.served.prompts import read_reply
from framelore.query.agent.verdicts import Verdict
from framelore.query.types.messages import MAX_QUESTION_CHARACTERS, Answer, Question
from tests.daemon.mcp.test_mcp import over_http, refusal
from tests.daemon.page.rig import daemon
from tests.daemon.running import socket_url
from tests.daemon.streams.webrtc.rig import only_loopback
from tests.daemon.streams.webrtc.test_whip import BUNDLE_ONLY, OFFER
from tests.examples import examples

__all__ = ["only_loopback"]

TEXT = st.text(st.characters(), max_size=10) | st.sampled_from(["\ud800", "auto", "count", "47", "2026-03-01T08:00Z"])
VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=4,
)
JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


def near(model, **required):
    """A good message with a few fields that hold anything, as JSON, and perhaps cut off."""
    fields = st.dictionaries(st.sampled_from(sorted(model.model_fields)), VALUE, max_size=2)
    return st.builds(lambda odd, end: json.dumps(required | odd)[:end], fields, st.none() | st.integers(0, 60))


def nested(depth):
    return "[" * depth + "]" * depth


@given(near(Question, question="Anyone?").map(str.encode) | st.binary())
def test_a_message_becomes_a_question_that_survives_the_wire_or_an_answer_that_says_why_not(payload):
    try:
        question = read_plain_or_json(payload)
    except BadMessage as fault:
        assert Answer.model_validate_json(fault.answer().model_dump_json()).error
    else:
        assert read_plain_or_json(question.model_dump_json().encode()) == question


@given(near(Verdict, seen="", answer="Two.", confidence=3) | st.text())
def test_a_models_reply_becomes_a_verdict_that_can_be_shown_or_no_reply(text):
    try:
        verdict = read_reply(Completion(text), Verdict)
    except NoReply as failure:
        assert "reply" in str(failure)
    else:
        assert Verdict.model_validate_json(verdict.model_dump_json()) == verdict


def test_json_may_nest_as_deep_as_is_stated_and_no_deeper():
    assert parse_json(nested(MAX_DEPTH)) == json.loads(nested(MAX_DEPTH))
    for depth in (MAX_DEPTH + 1, 100_000):
        with pytest.raises(ValueError, match=TOO_DEEP):
            parse_json(nested(depth))


async def test_long_questions_and_deep_json_are_refused_on_every_transport(tmp_path):
    """tests/daemon/mqtt/test_bridge.py has that transport."""
    long = "a" * (MAX_QUESTION_CHARACTERS + 1)
    messages = {json.dumps({"question": long}): "4000 characters", json.dumps({"question": "A?", "id": long}): "id"}
    messages |= {f'{{"question": {nested(depth)}}}': TOO_DEEP for depth in (MAX_DEPTH, 100_000)}
    async with daemon(tmp_path) as http, websockets.connect(socket_url(http)) as socket, over_http(http) as mcp:
        for message, cause in messages.items():
            reply = await http.post("/api/ask", content=message, headers=JSON)
            await socket.send(message)
            assert reply.status_code == 400 and cause in reply.json()["error"] and long not in reply.text
            assert json.loads(await socket.recv())["error"] == reply.json()["error"]
        assert "4000 characters" in await refusal(mcp, "ask", question=long)
        for path in ("/api/streams", "/api/watches", "/api/states", "/mcp"):
            for depth in (MAX_DEPTH, 100_000):
                reply = await http.post(path, content=f'{{"name": "a", "zones": {nested(depth)}}}', headers=JSON)
                assert reply.status_code == 400 and TOO_DEEP in reply.text, (path, depth)
            assert (await http.post(path, content=" " * MAX_JSON_BYTES + "{}", headers=JSON)).status_code == 413
        with_mark = b'\xef\xbb\xbf{"question": "Is there a dog?"}'
        assert (await http.post("/api/ask", content=with_mark, headers=JSON)).status_code == 200


@st.composite
def damaged_offers(draw):
    """They have no candidates, so nothing is sent anywhere."""
    lines = draw(st.sampled_from([OFFER, BUNDLE_ONLY])).splitlines()
    for _ in range(draw(st.integers(1, 2))):
        at = draw(st.sampled_from(range(len(lines))))
        line, word = lines[at], draw(st.sampled_from(["", "0", "-1", "x", "999", "9" * 30, " ", "/", "é"]))
        cut = draw(st.sampled_from([place + 1 for place, mark in enumerate(line) if mark in " :=/;"] or [0]))
        rest = line[cut:].partition(" ")
        lines[at : at + 1] = draw(
            st.sampled_from([[], [line, line], [line[:cut] + word], [line[:cut] + word + rest[1] + rest[2]]])
        )
    return "\n".join(lines)


@pytest.mark.usefixtures("only_loopback")
async def test_a_damaged_offer_is_answered_or_refused(monkeypatch):
    monkeypatch.setattr("framelore.ingest.sources.webrtc.peer.WATCH_EVERY", 0.01)
    peers, answered = Peers(WebRtcSettings(), lambda _: None), []
    for offer in examples(damaged_offers(), 100):
        peer = await peers.open("studio")
        try:
            answered.append("a=recvonly" in await peer.answer(offer))
        except InputError as error:
            assert "hunter2" not in str(error), offer
        finally:
            peer.queue.close()
    await peers.aclose()
    assert all(answered) and 0 < len(answered) < 100
