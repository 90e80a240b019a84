import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from framelore.models.chat import Limits, NoReply, Prompt
from framelore.models.served.prompts import PICTURE_LEFT_OUT, TEXT_LEFT_OUT, fit, flat_schema, prompt_tokens


def picture(number):
    return np.full((2, 2, 3), number, np.uint8)


def test_a_prompt_that_fits_is_left_alone():
    prompt = Prompt("Look.", ("Frame 1", picture(1)))
    assert fit(prompt, Limits(2000, 1)) is prompt


def test_pictures_are_thinned_evenly_and_keep_their_places():
    material = fit(Prompt("Look.", tuple(map(picture, range(6)))), Limits(8000, 2)).material
    kept = [None if part is PICTURE_LEFT_OUT else part.max() for part in material]
    assert kept == [None, 1, None, None, 4, None]


def test_a_long_text_loses_its_middle_and_the_question_stays_whole():
    prompt = Prompt("Answer.", ("first " + "größe " * 700 + "last", "Who came?"), 100)
    memory, question = fit(prompt, Limits(1200, 0)).material
    assert memory.startswith("first") and TEXT_LEFT_OUT in memory and memory.endswith("last")
    assert question == "Who came?"


def test_a_text_model_is_not_asked_about_pictures():
    with pytest.raises(NoReply, match="pictures"):
        fit(Prompt("Look.", (picture(0),)), Limits(8000, 0))


@given(st.lists(st.none() | st.integers(0, 3000), max_size=12), st.integers(512, 6000), st.integers(1, 8))
def test_what_is_sent_is_within_the_limits(lengths, context_tokens, images):
    limits = Limits(context_tokens, images)
    prompt = Prompt("Look.", tuple(picture(0) if length is None else "é" * length for length in lengths), 100)
    try:
        fitted = fit(prompt, limits)
    except NoReply:
        assert prompt_tokens(prompt, limits) + prompt.max_tokens > context_tokens * 0.85
        return
    assert prompt_tokens(fitted, limits) + fitted.max_tokens <= context_tokens
    assert sum(not isinstance(part, str) for part in fitted.material) <= images


def test_a_nested_schema_is_sent_with_no_references():
    class Run(BaseModel):
        first: int

    class Runs(BaseModel):
        runs: list[Run]
        best: Run | None

    schema = flat_schema(Runs)
    assert "$" not in str(schema)
    assert schema["properties"]["runs"]["items"] == schema["properties"]["best"]["anyOf"][0] == Run.model_json_schema()
