"""What the grammar makes of a question. It needs no model."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from framelore.memory.types.window import Window
from framelore.query.agent.rewording import INSTRUCTIONS
from framelore.query.grammar.questions import clauses_of
from framelore.query.grammar.templates import Matcher
from framelore.query.types.context import Citation, Exchange
from framelore.query.types.messages import MAX_QUESTION_CHARACTERS, Question
from tests.manual.pages import PAGES, commands, section
from tests.needs import ROOT
from tests.query.grammar.reading import NAMES, gist, read

LINES = Path(__file__).with_name("wordings.txt").read_text(encoding="utf-8").splitlines()
WORDINGS = dict(line.split(" => ") for line in LINES if line and not line.startswith("#"))


def test_each_wording_gets_its_query():
    assert {question: gist(read(question)) for question in WORDINGS} == WORDINGS


def after(question, *cited):
    """Each is the label of a visit to the door that the answer showed."""
    visits = [Citation("door", 0, 1, "sighting", "", None, f"s{n}", f"e{n}", label) for n, label in enumerate(cited)]
    query = read(question)
    return Exchange(question, "", Window(tuple(query.streams or NAMES.streams)), tuple(visits), query)


ALL = "streams=door+drive+news"


@pytest.mark.parametrize(
    ("first", "follow_up", "expected"),
    [
        ("How many people came yesterday?", "and cars?", f"count car event=arrive {ALL} since until"),
        ("How many people came?", "what about yesterday?", f"count person event=arrive {ALL} since until"),
        ("How many people came on door?", "and on drive?", "count person event=arrive streams=drive"),
        ("Was anyone in the porch?", "and a dog?", f"exists dog,zone=porch {ALL}"),
        ("How many people went out?", "and dogs?", f"count dog,line=threshold,direction=out {ALL}"),
        ("Did a red car pass?", "when?", f"when car,attributes=red event=move {ALL}"),
        ("Did a red car pass?", "how about a blue one", f"exists car,attributes=blue event=move {ALL}"),
        ("Was the room ever empty?", "when?", f"when anything negated {ALL}"),
        ("Did a car pass?", "what time was that?", f"when car event=move {ALL}"),
        ("Did anyone trip?", "who?", "open"),
        ("Did anyone stay longer than 5 minutes?", "who?", f"list person longer_than=300.0 {ALL}"),
        ("Were two cars there at once?", "when?", f"when car unit=at_once at_least=2 {ALL}"),
        ("When did the second visitor come?", "and the third?", f"when person,ordinal=3,definite event=arrive {ALL}"),
        ("How many cars passed?", "how many of them were red?", f"count car,attributes=red event=move {ALL}"),
        ("How many cars passed?", "when was the last one?", f"when car,ordinal=-1,definite {ALL}"),
        ("Was the strike mentioned?", "how often?", f"count about=words phrases=the strike {ALL}"),
        (
            "Did the parcel come?",
            "is it still there?",
            f"exists about=change change=there thing=parcel,definite {ALL} now",
        ),
        ("How many cars passed yesterday?", "Is anyone there?", "exists person now"),
        ("How many cars passed?", "Is it raining?", "open"),
        ("Was it raining?", "when?", "open"),
    ],
)
def test_a_follow_up_changes_the_query_before(first, follow_up, expected):
    assert gist(read(follow_up, after(first))) == expected


def test_a_pronoun_means_those_that_were_shown_on_their_stream_and_at_any_time():
    earlier = after("Who came yesterday?", "person", "dog")
    query = read("how long did he stay?", earlier)
    assert (query.subject.individuals, query.streams, query.since) == (["e0"], ["door"], None)
    assert read("was he on the drive camera?", earlier).operation == "open"


def test_a_count_with_a_time_of_its_own_is_not_of_those_that_were_shown():
    query = read("how many left today?", after("When did the last person come?", "person"))
    assert query.subject.noun == "person" and not (query.subject.individuals or query.subject.ordinal)


@pytest.mark.parametrize("question", ["when?", "and yesterday?", "what colour was it?", "is it open?"])
def test_a_follow_up_of_nothing_is_open(question):
    assert read(question).operation == "open"


def test_a_name_is_read_only_where_a_place_can_stand():
    names = replace(NAMES, streams=("visitor", "first"), zones=("A", "inside"))
    for question in ("did the first visitor come back", "did a person appear", "did anyone come inside"):
        assert gist(read(question, names=names)) == gist(read(question, names=replace(NAMES, lines={}))) != "open"
    assert gist(read("was a person in A", names=names)) == "exists person,zone=A"
    assert gist(read("was a visitor in the inside zone on visitor", names=names)) == (
        "exists person,zone=inside streams=visitor"
    )


@pytest.mark.parametrize(
    "question",
    [
        "Who opened the garage?", "What opened the garage?", "Why is the garage open?", "Is anyone at the garage?",
        "Is anyone at the open garage?", "Did the man open the garage?", "Is the window open?",
        "Is the back garage open?", "What colour is the garage?", "How many people came through the garage?",
        "Did anyone say the garage is open?", "How did the garage open?", "Is there a garage?", "Is it there?",
    ],
)  # fmt: skip
def test_a_taught_state_answers_no_other_question(question):
    assert read("Is the garage open?").state and not read(question).state


@pytest.mark.parametrize(
    ("message", "count"),
    [
        ("did the parcel come and is it still there", 2),
        ("Who came? How long did he stay?", 2),
        ("how many cars and trucks passed", 1),
        ('did anyone say "stop and who goes there"', 1),
        ("tell me what he took and where he put it", 1),
    ],
)
def test_a_message_is_cut_only_between_whole_questions(message, count):
    assert len(clauses_of(Question(question=message))) == count


def test_an_unknown_word_anywhere_leaves_nothing_computed_that_lacks_it():
    """It may become a part of what is listened or looked for, or of what the answer says that it can't tell."""
    chance, tried = random.Random(21), 0
    for question in (question for question, expected in WORDINGS.items() if not expected.startswith("open")):
        words = question.rstrip("?.").split()
        for place in chance.sample(range(len(words) + 1), 2):
            word = chance.choice(["gazebo", "limping", "furtively", "wooden", "Zanzibar", "umbrellas", "qzxwv"])
            query = read(text := " ".join([*words[:place], word, *words[place:]]))
            sought = [*query.phrases, *(trait for one in query.subjects for trait in (*one.traits, one.untold))]
            assert query.operation == "open" or word.lower() in " ".join(sought).lower(), text
            tried += 1
    assert tried > 400


def examples_of_the_manual(*topics):
    rows = [line.split("|") for line in section("asking.md", "What you can ask").splitlines()]
    return [one.strip() for row in rows if row[2:] and row[1].strip() in topics for one in row[2].split("·")]


def test_what_the_product_suggests_is_read():
    page = re.findall(r"const EXAMPLES = (\[.*\]);", (ROOT / "daemon/page/static/views/ask.js").read_text())
    forms = re.findall(r'"([^"]+)"', INSTRUCTIONS.replace("ZONE", "porch").replace("WORDS", "good night"))
    asked = [words[1] for words in commands() if words[0] == "ask" and not words[1].startswith("Why")]
    scheduled = re.findall(r'^ask = "(.*)"', PAGES["watches.md"], re.M)
    manual = examples_of_the_manual(
        "now", "counts", "times", "who", "order", "left and taken", "lines", "words", "patterns"
    )
    for suggested in (json.loads(page[0]), forms, asked, scheduled, manual):
        assert suggested and [question for question in suggested if read(question).operation == "open"] == []


@pytest.fixture
def steps(monkeypatch):
    """How many times a template was tried at a word in reading a text. Unlike seconds, it is the same everywhere."""
    tried, match = [], Matcher._match
    monkeypatch.setattr(Matcher, "_match", lambda *arguments: tried.append(1) or match(*arguments))

    def count(text):
        tried.clear()
        read(text)
        return len(tried)

    return count


@pytest.mark.parametrize(
    "piece", ["a red car or ", "in the porch ", "is not ", "say a, ", "was ", ", ", "with a hat ", "1 "]
)
def test_the_work_of_reading_is_bounded_however_long_the_question(steps, piece):
    ordinary = steps("how many red cars passed the porch yesterday")
    assert ordinary < 10_000
    for length in (100, 200, MAX_QUESTION_CHARACTERS):
        assert steps(f"did anyone {piece * length}"[:length]) < 100 * ordinary
