"""Each served step against a real server, whose small model proves the protocol and the fallback, not the prompt.

Its replies can't be relied on to lead to the next step. So each test sends one step's request to the server, and
scripts the replies to the steps around it. The agent's loop is run whole.
"""

from dataclasses import replace

import pytest

from framelore.config.settings import Settings
from framelore.memory.episodes.digests import Digests
from framelore.memory.episodes.episodes import Episodes
from framelore.memory.identity.salient import SalientEntities
from framelore.memory.incidents.accounts import Accounts
from framelore.memory.scenes.captions import Captions
from framelore.memory.scenes.scenes import Scenes
from framelore.memory.types.records import Account, Caption, Digest, Entity, Episode
from framelore.memory.types.window import Window
from framelore.models.chat import Usage
from framelore.models.served.router import ModelServers
from framelore.query.agent.loop import MAX_ROUNDS
from framelore.query.grammar.terminals import Names
from framelore.query.watches.served.judging import answer_about, review_alert
from framelore.query.watches.served.planning import NO_PLAN, Planner
from tests.ingest.films import START
from tests.query.agent.rig import filmed
from tests.query.street import START as CAMERA_START
from tests.query.street import asking, seen
from tests.query.studio import STREAM, open_studio
from tests.query.watches.test_standing import camera
from tests.query.watches.yard import yard

pytestmark = pytest.mark.real

REPLY_TOKENS = 60
BRIEF = {"max_tokens": 2 * REPLY_TOKENS}
ALL = Window((STREAM,))
TALK = ("The parcel came at noon.", "I put the key under the mat.", "Now for the weather.", "It will rain all week.")
SCRIPT = {
    "Proposals": {"salient": [{"label": "kite", "type": "object", "description": "A red kite.", "frames": [0]}]},
    "Boundaries": {"first_lines": []},
    "Situation": {"title": "Home", "situation": "A parcel came, and rain is due."},
    "Narrative": {"episodes": []},
}


class OneRealStep:
    """A `Served` that asks the server for one schema, once."""

    def __init__(self, servers, step):
        self.servers, self.step = servers, step
        self.limits = servers.limits
        self.usage, self.replies = Usage(), []

    async def ask(self, role, prompt, schema, streams, usage):
        if schema.__name__ != self.step:
            return schema.model_validate(SCRIPT[schema.__name__])
        if not self.replies:
            brief = replace(prompt, max_tokens=REPLY_TOKENS)
            self.replies.append(await self.servers.ask(role, brief, schema, streams, self.usage))
        usage.degraded += self.usage.degraded
        usage.completion_tokens += self.usage.completion_tokens
        return self.replies[0]

    def outcome(self):
        """Check that the server took the request, and say who should have done the step."""
        (reply,) = self.replies
        assert self.usage.prompt_tokens > 0, self.usage.degraded
        # The server holds the model to the schema, so only running out of tokens can spoil a reply.
        assert [reason.partition(": ")[2] for reason in self.usage.degraded] == (
            [] if reply else ["the reply was cut off at its token limit"]
        )
        return "served" if reply else "stand-in"


@pytest.fixture
async def studio(step, llama_server, real_workers, tmp_path):
    settings = Settings(served=llama_server | {"images": 1})
    async with (
        ModelServers(settings, real_workers, tmp_path / "tokens.json") as servers,
        open_studio(tmp_path, real_workers) as studio,
    ):
        studio.served = OneRealStep(servers, step)
        studio.script["describe"] = lambda *_: "A kite."
        yield studio


def layer(kind, studio, *more):
    return kind(STREAM, Settings(), studio.store, studio.models, studio.served, *more)


@pytest.mark.parametrize("step", ["CaptionReply"])
async def test_captions(studio):
    await studio.show(("kite", 5))
    await Scenes(STREAM, Settings(), studio.store).finish(START + 5)
    await layer(Captions, studio, studio.footage).finish(START + 5)
    (caption,) = await studio.store.read(Caption, ALL)
    assert caption.text and caption.made_by == studio.served.outcome()


@pytest.mark.thorough
@pytest.mark.parametrize("step", ["Proposals", "Matches"])
async def test_salient_names(studio, step):
    await studio.show(("kite", 180), ("kite cloud", 10))
    salient = layer(SalientEntities, studio, studio.footage)
    await salient.advance(START)
    await salient.finish(START + (190 if step == "Matches" else 10))
    served, entities = studio.served.outcome() == "served", await studio.store.read(Entity, ALL)
    assert all(entity.made_by == "served" and entity.name for entity in entities)
    # There is no embedded step: without a reply, nothing is proposed and nothing new is kept.
    assert served or len(entities) == (step == "Matches")


@pytest.mark.thorough
@pytest.mark.parametrize("step", ["Deeds"])
async def test_accounts_of_incidents(studio):
    await studio.show(("kite", 5))
    await studio.visit(0, "person")
    await Accounts(STREAM, Settings(), studio.store, studio.served, studio.footage).finish(START + 5)
    served, accounts = studio.served.outcome() == "served", await studio.store.read(Account, ALL)
    assert len(accounts) == (served and bool(studio.served.replies[0].did.strip()))


@pytest.mark.thorough
@pytest.mark.parametrize("step", ["Boundaries", "Situation", "Narrative"])
async def test_episodes(studio):
    await studio.say(*TALK, pause=6)
    await layer(Episodes, studio).finish(START + 40)
    episodes = await studio.store.read(Episode, ALL)
    assert all(episode.closed and episode.text for episode in episodes)
    assert {episode.made_by for episode in episodes} == {studio.served.outcome()}


@pytest.mark.thorough
@pytest.mark.parametrize("step", ["Recap"])
async def test_digests(studio):
    await studio.put(Episode, 0, 30, title="Parcel", text=TALK[0], known_at=START + 30)
    await layer(Digests, studio).finish(START + 30)
    digests = await studio.store.read(Digest, ALL)
    assert {(digest.period, digest.made_by) for digest in digests} == {
        (period, studio.served.outcome()) for period in ("hour", "day")
    }


@pytest.mark.thorough
@pytest.mark.parametrize("step", ["Plan", "Judgement", "Review"])
async def test_watches(studio, step, tmp_path):
    async with yard(tmp_path / "yard", camera(20), served=studio.served) as resources:
        span = CAMERA_START, CAMERA_START + 10
        if step == "Plan":
            reply = await Planner(resources).plan("a courier leaves without ringing", Names(), ["cam"])
        elif step == "Judgement":
            reply = await answer_about(resources, "cam", span, "Does a courier leave?", False)
        else:
            reply = await review_alert(resources, "cam", span, "A person arrives.")
    unusable = NO_PLAN if step == "Plan" else None
    assert reply is (studio.served.replies[0] if studio.served.outcome() == "served" else unusable)


async def test_the_agent_ends_within_its_budget_whatever_the_model_replies(llama_server, real_workers, tmp_path):
    settings, requests = Settings(served=llama_server | {"images": 1, "roles": ["answer"], "extra": BRIEF}), []
    async with (
        ModelServers(settings, real_workers, tmp_path / "tokens.json", lambda *used: requests.append(used)) as servers,
        asking(tmp_path, real_workers, filmed(0, 4), seen("car", 1, 3, "red"), served=servers) as ask,
    ):
        answer = await ask("How many cars were there?")
    assert answer.status != "error" and 1 <= len(requests) <= MAX_ROUNDS, answer
    if answer.degraded:
        # The server holds the model to the schema, so only running out of tokens can spoil a reply.
        assert answer.degraded == ["answer: the reply was cut off at its token limit"] and answer.value == 1
    else:
        assert answer.method == "agent" and (answer.evidence or answer.status == "unknown" or answer.value == 0)
