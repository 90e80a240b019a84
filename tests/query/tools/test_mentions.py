"""Mentions, and what only sounds like them."""

from dataclasses import replace

import pytest

from framelore.memory.search.boolean_query import parse_expression
from framelore.memory.search.exact_match import TokenSequence
from framelore.query.tools import mentions
from framelore.query.tools.mentions import LEAD_IN_SECONDS, cite, find_mentions
from tests.query.computed.rig import UNKNOWN, check, computing
from tests.query.street import START, said, watched


def heard_with(probability, text, **fields):
    (one,) = said(0, text)
    return [replace(one, words=tuple(replace(word, probability=probability) for word in one.words), **fields)]


@pytest.mark.parametrize(
    ("text", "probability", "phrase", "heard"),
    [
        ("They're called a rackable, they say.", 0.9, "wrecking ball", "rackable"),
        ("Bananavi", 0.9, "banana", "Bananavi"),
        ("150 jewels is enough", 0.9, "joules", "jewels"),
        ("ask Kathryn about it", 0.9, "Catherine", "Kathryn"),
        ("the hydro jen tank", 0.3, "hydrojan", "hydro jen"),
        ("we must evaluate it", 0.1, "evacuate", None),
        ("we must excavate it", 0.1, "evacuate", None),
        ("ask Martin about it", 0.1, "Marvin", None),
        ("a red bandana", 0.1, "banana", None),
        ("the wrecking bill", 0.9, "wrecking ball", None),
        ("a balm for it", 0.1, "bomb", None),
        ("room 1204 is free", 0.1, "1240", None),
    ],
)
def test_what_sounds_alike_is_found_as_such_and_other_words_are_not(text, probability, phrase, heard):
    found = find_mentions(heard_with(probability, text), [phrase], verbatim=True)
    assert [(one.heard, one.sounds_like) for one in found] == [(heard, phrase)] * bool(heard)
    assert not TokenSequence(heard_with(probability, text)).find(parse_expression(f'"{phrase}"'))


def test_an_article_before_a_phrase_does_not_hide_what_sounds_like_it():
    assert find_mentions(heard_with(0.9, "They call it rackable."), ["a wrecking ball"], verbatim=False)


def test_a_word_of_another_language_is_not_doubted_for_being_no_english():
    assert not find_mentions(heard_with(0.9, "wir verkaufen das", language="de"), ["verkiefen"], verbatim=True)


def test_a_mention_is_quoted_in_whole_sentences_and_its_clip_leads_in():
    talk = [
        *said(10, "Good day. As Dr. Lee told us at some length only last week,"),
        *said(23, "the strike is over. Next."),
    ]
    for [hit] in find_mentions(talk, ["strike"], True), TokenSequence(talk).find(parse_expression("strike")):
        assert hit.text == "As Dr. Lee told us at some length only last week, the strike is over."
        assert (hit.start, cite(hit).clip) == (START + 24, (START + 12 - LEAD_IN_SECONDS, START + 26.8))


def test_talk_with_no_full_stop_is_cut_and_shows_it():
    [hit] = find_mentions(said(0, "so " * 60 + "strike" + " on" * 60), ["strike"], True)
    assert hit.text == "…" + "so " * 40 + "strike" + " on" * 40 + "…"


@pytest.mark.parametrize("read_whole", [1000, 0])
async def test_a_sound_alike_is_neither_a_yes_nor_a_no(tmp_path, monkeypatch, read_whole):
    monkeypatch.setattr(mentions, "READ_WHOLE", read_whole)
    talk = said(5, "I will say banana."), said(40, "Bananavi"), said(80, "It is called a rackable.")
    async with computing(tmp_path, watched(0, 100, senses=("hearing",)), *talk) as ask:
        await check(
            ask,
            ('Did he say "wrecking ball"?', UNKNOWN, "“rackable” at 1:24, which sounds like “wrecking ball”"),
            ('Did he say "banana"?', True, "I will say banana."),
            ('How many times did he say "banana"?', UNKNOWN, "was said once, at 0:08. I heard “Bananavi” at 0:40"),
            ('When did he say "banana"?', None, "“Bananavi” at 0:40"),
            ('When did he last say "banana"?', UNKNOWN, "“Bananavi”"),
            ('Did he say "evacuate"?', False, ""),
        )
