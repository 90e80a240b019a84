from dataclasses import replace

import pytest

from framelore.memory.episodes.schematic import abstract, abstract_prompt
from framelore.memory.types.text import without_fillers
from framelore.memory.views.excerpt import Excerpt
from framelore.models.chat import Limits, count_tokens
from tests.memory.story import BEES, T0, said, talk


@pytest.mark.parametrize(
    ("language", "spoken", "kept"),
    [
        ("en", "Um, well, it was, uh, not the hammer but the feather.", "It was not the hammer but the feather."),
        ("en", "The the pump is, you know, broken.", "The pump is broken."),
        ("en", "I like the well, and you know it.", "I like the well, and you know it."),
        ("en", "She went to the ER with a 5 mm cut.", "She went to the ER with a 5 mm cut."),
        ("de", "Ähm, er kommt um acht.", "Er kommt um acht."),
    ],
)
def test_fillers_go_and_all_else_stays(language, spoken, kept):
    assert without_fillers(spoken, language) == kept


def test_key_sentences_name_the_main_things_and_skip_chatter():
    sentences = [
        "Okay, so here we are again.",
        "I hope that you can all see it.",
        "Galileo said that a hammer and a feather fall together.",
        "Is that not something?",
        "The feather is in this hand.",
        "Right, that is all there is to it.",
    ]
    summary = abstract(Excerpt(T0, T0 + 60, [said(text, 5 * i) for i, text in enumerate(sentences)]), speech_tokens=16)
    assert summary.text == sentences[2]
    assert summary.title.startswith("feather")
    assert [line.start for line in summary.key_lines] == [T0 + 10]


def test_a_decision_with_its_figure_goes_before_stumbles_and_courtesies_on_the_same_subject():
    sentences = [
        "Thank you, and welcome to the talk on the pump, the valve and the cellar.",
        "Yeah the pump in the in the c cellar, okay, has a v valve and",
        "We decided to replace the pump for nine hundred euros.",
        "Oh, cool, yeah.",
    ]
    summary = abstract(Excerpt(T0, T0 + 60, [said(text, 9 * i) for i, text in enumerate(sentences)]), speech_tokens=24)
    assert summary.text == sentences[2]


def test_a_title_keeps_a_recurring_term_whole_and_names_no_speaker():
    texts = ["Ingrid, how is mental health?", "Mental health is a worry, Ingrid.", "Thanks, Ingrid. It is the budget."]
    turns = [replace(said(text, 5 * i), speaker="Ingrid Berg" if i else "Bo") for i, text in enumerate(texts)]
    title = abstract(Excerpt(T0, T0 + 20, [*turns, said("We fund mental health.", 15)])).title
    assert title.startswith("mental health, ") and "Ingrid" not in title


def test_a_sentence_ends_where_another_speaker_begins():
    turns = [replace(said("I think that the", 0), speaker="Ada"), replace(said("pump is broken.", 1.6), speaker="Bo")]
    assert [line.speaker for line in Excerpt(T0, T0 + 9, turns).lines] == ["Ada", "Bo"]


@pytest.mark.parametrize(("language", "text"), [("de", "Die Brücke bleibt gesperrt."), ("zh", "大桥明天关闭。")])
def test_words_keep_their_language(language, text):
    summary = abstract(Excerpt(T0, T0 + 9, [said(text, 0, language)]))
    assert summary.text == text
    assert summary.title.split(", ")[0] in text


def test_a_sentence_runs_on_across_utterances():
    stretch = Excerpt(T0, T0 + 9, [said("Dr. Lee mended the", 0), said("old pump. It works.", 1.6)])
    assert [line.text for line in stretch.lines] == ["Dr. Lee mended the old pump.", "It works."]


def test_a_prompt_fits_a_small_context():
    prompt = abstract_prompt(Excerpt(T0, T0 + 300, talk(BEES, 0, 300)), Limits(context_tokens=2048, images=1))
    assert count_tokens(prompt.instructions + prompt.material[0]) + prompt.max_tokens <= 2048


@pytest.mark.parametrize(
    ("text", "title"),
    [("This is the mirror of the telescope.", {"mirror", "telescope"}), ("Das ist der Spiegel.", {"Spiegel"})],
)
def test_subtitles_that_state_no_language_are_titled_by_their_topic_words(text, title):
    assert set(abstract(Excerpt(T0, T0 + 9, [said(text, 0, language="")])).title.split(", ")) == title
