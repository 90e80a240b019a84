"""Whatever is asked, and whatever plan a served model makes of it, there is an answer that keeps the contract."""

from datetime import UTC, datetime

import pytest
from hypothesis import strategies as st

from framelore.query.grammar.lexicon import listed_meanings
from framelore.query.types.query import Anchor, Plan, Subject
from tests.daemon.page.rig import workers
from tests.examples import examples
from tests.query.street import START, asking, said, seen, watched
from tests.scripted import ScriptedServed

AT = 500
MEMORY = [
    watched(0, 600, senses=("sight", "hearing")),
    seen("person", 10, 30, "red", who="person_a"),
    seen("person", 100, 130, "blue", who="person_b"),
    seen("car", 120, 520, "red"),
    seen("person", 550, 560, "red"),
    said(20, "The parcel is at the gate"),
]
WORD = st.sampled_from(["", " ", "person", "car", "red", "parcel", "person_a", "cam", "(", "'", "é"])
NUMBER = st.sampled_from([-2, -1, 0, 1, 2, 7, 10**30])
MOMENT = st.sampled_from([1, 2026, 9999]).map(lambda year: datetime(year, 3, 2, 8, 1, tzinfo=UTC))
BY_TYPE = {
    "str": WORD,
    "int": NUMBER,
    "float": st.sampled_from([-1.0, 0.0, 15.0, 1e300]),
    "AwareDatetime": MOMENT,
}


def values(annotation):
    """Of a field's type, from a few that fit the memory and a few that are absurd."""
    arguments = getattr(annotation, "__args__", ())
    if annotation in (Subject, Anchor):
        return filled(annotation)
    if getattr(annotation, "__origin__", None) is list:
        return st.lists(values(arguments[0]), max_size=2)
    if type(None) in arguments:
        return values(arguments[0])
    return BY_TYPE.get(annotation.__name__, st.from_type(annotation))


@st.composite
def filled(draw, model):
    """A model sets the required fields, and a few others."""
    fields = {name: field for name, field in model.model_fields.items() if name != "state"}
    names = {name for name, field in fields.items() if field.is_required()}
    names |= draw(st.sets(st.sampled_from(sorted(fields)), max_size=4))
    given = {name: draw(values(fields[name].annotation)) for name in sorted(names)}
    if model is Plan:
        given = {"subject": draw(filled(Subject))} | given
    return {"labels": [draw(st.sampled_from(["person", "car"]))]} | given if model is Subject else given


def assert_sound(answer, asked):
    assert answer.status != "error" or answer.bad_input, (asked, answer.error)
    assert answer.answer and answer.model_dump_json(), asked
    assert all(one.time.timestamp() + one.duration <= START + AT + 0.01 for one in answer.evidence), asked


async def test_any_plan_that_fits_the_schema_is_answered(tmp_path):
    served = ScriptedServed(lambda role, *_: plan if role == "plan" else None)
    async with asking(tmp_path, workers(), *MEMORY, now=600, served=served) as ask:
        for plan in examples(filled(Plan), 80):
            assert_sound(await ask("Was there a dog?", at=AT, method="compute"), plan)


@pytest.mark.real
async def test_any_jumble_of_the_planners_words_is_answered(tmp_path, real_workers):
    by_group = {}
    for phrase, meaning in listed_meanings():
        by_group.setdefault(meaning.group, []).append(phrase)
    glue = ["the", "or", "and", ",", "is", "did", "who", "what", "one", "2", "first", "between", "'s", "?", "\0", "☂"]
    listed = st.sampled_from(sorted(by_group)).flatmap(lambda group: st.sampled_from(by_group[group]))
    async with asking(tmp_path, real_workers, *MEMORY, now=600) as ask:
        for words in examples(st.lists(st.sampled_from(glue) | listed, min_size=1, max_size=8), 60):
            assert_sound(await ask(" ".join(words), at=AT, method="compute"), words)
