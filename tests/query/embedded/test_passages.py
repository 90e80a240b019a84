"""Open questions about long talk: the chapter, then the passage."""

from dataclasses import replace

import pytest

from framelore.ingest.types.observations import Utterance
from framelore.memory.types.records import Episode
from framelore.memory.types.window import Window
from framelore.models.skills import Reply
from framelore.query.answerer import Answerer
from framelore.query.evaluation.ablations import MemoryView
from framelore.query.tools import retrieval
from framelore.query.tools.catalogue import TOOLS
from framelore.query.types.context import Resources
from tests.ingest.films import START
from tests.query.studio import reader

CHAT = [("Ann Lee", f"That is what we had on day {n} of it, and so it was for all of us.") for n in range(25)]
CHAPTERS = {
    "Agenda": [("Ann Lee", "Today we take the roof and then the garden."), *CHAT],
    "Roof": [
        ("Ann Lee", "Now for the roof."),
        ("Bo Berg", "Um, the roof leaks above the kitchen whenever it rains."),
        ("Bo Berg", "New slates would cost nine thousand pounds."),
        ("Cy Dale", "A tin roof is cheaper and lasts forty winters."),
        *CHAT,
    ],
    "Garden": [("Cy Dale", "The garden needs a taller fence against the deer."), *CHAT],
}


@pytest.fixture
async def meeting(studio):
    lines = [line for own in CHAPTERS.values() for line in own]
    await studio.say(*(text for _, text in lines))
    said = await studio.store.read(Utterance, Window())
    await studio.store.put([replace(one, speaker=who) for one, (who, _) in zip(said, lines, strict=True)])
    for title, own in CHAPTERS.items():
        part, said = said[: len(own)], said[len(own) :]
        fields = {"title": title, "text": own[0][1], "utterances": tuple(one.id for one in part)}
        await studio.put(Episode, part[0].start - START, part[-1].end - START, known_at=part[-1].end, **fields)
    return studio


@pytest.mark.parametrize("question", ["Summarise the discussion about the roof.", "What did they decide on the roof?"])
async def test_a_topic_gets_the_sentences_that_tell_of_it_and_not_its_announcement(meeting, question):
    answer = await meeting.ask(question)
    assert answer.status == "answered" and "Bo Berg at 3:" in answer.answer
    assert "“The roof leaks above the kitchen whenever it rains. " in answer.answer and "nine thousand" in answer.answer
    assert "Now for" not in answer.answer and "fence" not in answer.answer
    assert "leaks" in answer.evidence[0].text or "tin" in answer.evidence[0].text


async def test_a_question_about_a_speaker_gets_only_their_words(meeting):
    answer = await meeting.ask("What did Cy think of the roof when discussing the repairs?")
    assert answer.answer.startswith("Cy Dale at ") and "tin roof" in answer.answer and "Bo Berg" not in answer.answer


@pytest.mark.parametrize("question", ["Summarise the discussion about insurance.", "What did Bo think of the fence?"])
async def test_what_was_not_said_is_unknown(meeting, question):
    assert (await meeting.ask(question)).status == "unknown"


async def test_a_passage_holds_nothing_after_at(meeting):
    assert (await meeting.ask("Summarise the discussion about the fence.", at=200)).status == "unknown"


async def test_of_very_long_talk_only_what_a_search_finds_is_read(meeting, monkeypatch):
    monkeypatch.setattr(retrieval, "READ_WHOLE", 10)
    assert "taller fence" in (await meeting.ask("What did they say about the deer?")).answer


async def test_a_chapter_leads_to_the_passage(meeting):
    async def best(store):
        resources = Resources(meeting.settings, store, meeting.footage, meeting.models, meeting.served, None)
        found = await TOOLS["search"].call(
            await Answerer(resources).scope(), {"query": "outdoors", "kinds": ["speech"]}
        )
        return found.items[0].citation

    garden = (await meeting.store.read(Episode, Window()))[-1]
    await meeting.store.put([replace(garden, title="Outdoors")])
    assert (await best(meeting.store)).end > garden.start
    assert (await best(MemoryView(meeting.store, ["no-episodes"]))).end < garden.start


@pytest.mark.parametrize("question", ["What happened?", "Summarise the whole meeting."])
async def test_a_recap_of_long_talk_tells_its_chapters_in_order(meeting, question):
    answer = await meeting.ask(question)
    assert [one.text for one in answer.evidence] == list(CHAPTERS)
    assert answer.answer.startswith("At 0:00, Agenda: Today we take the roof")


async def test_an_unsure_answer_quotes_the_closest_sentence(studio):
    await studio.say("Hold on to your seats.", "The rocket flies.")
    answer = await studio.ask("Why does the rocket need fins and fuel?")
    assert answer.status == "unknown" and answer.answer.endswith("“The rocket flies.”")


async def test_sentences_that_only_lie_near_the_topic_are_no_explanation(studio):
    await studio.say(
        "The pendulum swings back towards my chin at tremendous speed.",
        "Conservation of mechanical energy predicts its final height precisely.",
        "I did not sleep all night.",
    )
    answer = await studio.ask("How did he sleep last night?")
    assert answer.status == "unknown" and answer.answer.endswith("“I did not sleep all night.”")


@pytest.mark.parametrize(("reply", "status"), [("yes", "answered"), ("no", "unknown")])
async def test_a_paraphrase_is_placed_only_where_the_reasoner_confirms_it(studio, reply, status):
    await studio.say("Welcome all.", "I hardly slept last night.")
    studio.script["reason"] = lambda prompt, _: Reply(reply if "Does he mention lying" in prompt else "no", 0.9)
    answer = await studio.ask("When does he mention lying awake and worrying at night?")
    assert answer.status == status and "hardly slept" in answer.answer


async def test_a_landmark_that_only_the_reader_finds_places_nothing(studio):
    await studio.say("Stand back.", "Ten times two is twenty.", "We have liftoff.")
    studio.script["read"], studio.script["reason"] = reader("Ten times two"), lambda *_: Reply("yes", 0.4)
    assert (await studio.ask("What does he say after the countdown?")).status == "unknown"


async def test_a_landmark_may_be_said_without_being_named(studio):
    await studio.say("Stand back.", "Three, two, one.", "We have liftoff.")
    studio.script["read"], studio.script["reason"] = reader("Three, two, one"), lambda *_: Reply("yes", 0.9)
    assert (await studio.ask("What does he say after the countdown?")).answer.endswith("“We have liftoff.”")


async def test_no_is_not_said_where_the_words_came_up_apart(meeting):
    assert (await meeting.ask("Do they mention any kitchen deer slates?")).value is not False


async def test_the_words_of_others_are_not_given_for_those_of_somebody_unknown(meeting):
    answer = await meeting.ask("What did Dana Frost think about the roof?")
    assert answer.status == "unknown" and "which speaker is Dana Frost" in answer.answer and answer.evidence


async def test_several_things_are_not_answered_with_one(meeting):
    meeting.script["read"] = reader("nine thousand pounds")
    answer = await meeting.ask("What are the two faults of the roof, its cost and its leaks?")
    assert answer.answer.startswith("Bo Berg at") and "leaks" in answer.answer and "nine thousand" in answer.answer


async def test_a_short_fact_comes_with_whole_sentences(meeting):
    meeting.script["read"] = reader("nine thousand pounds")
    answer = await meeting.ask("Why would new slates cost so much?")
    assert "“" + answer.evidence[0].text + "”" in answer.answer
    assert answer.evidence[0].text[0].isupper() and answer.evidence[0].text.endswith(".")


async def test_a_summary_of_a_talk_tells_how_it_ended(studio):
    await studio.say(*(text for _, text in CHAPTERS["Roof"]), "So the tin roof has won the vote.")
    assert (await studio.ask("Summarise what was said.")).answer.endswith("So the tin roof has won the vote.”")
