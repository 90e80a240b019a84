import pytest

from framelore.query.evaluation.cases import Case, Expectation, Video, find_fault
from framelore.query.types.messages import Answer, Evidence, Question


def seen(offset, duration=1):
    return [Evidence(stream="cam", time=0, offset=offset, duration=duration, kind="frame", text="")]


def fault(expect, choice_only=False, **fields):
    question = Question(question="What colour?", at=10, options=["a", "b"])
    answer = Answer(**{"question": "", "status": "answered", "answer": "Red.", "evidence": seen(5)} | fields)
    return find_fault(Case(Video("v"), question, Expectation(**expect), choice_only=choice_only), answer)


@pytest.mark.parametrize(
    ("expect", "fields", "told"),
    [
        ({"yes": False}, {"value": False, "evidence": []}, None),
        ({"yes": False}, {"value": 0}, "wrong"),
        ({"yes": True}, {"value": True, "evidence": []}, "no evidence"),
        ({"number": [1, 2]}, {"value": 2}, None),
        ({"number": [1, 2]}, {"value": True}, "wrong"),
        ({"offset": [4, 6]}, {}, None),
        ({"spans": [[0, 0.5], [8, 30]]}, {"evidence": seen(1) + seen(2) + seen(4)}, None),
        ({"spans": [[8, 30]]}, {"evidence": seen(0) + seen(1) + seen(2, 7) + seen(9)}, "wrong"),
        ({"spans": [[4, 6]], "words": ["never said"]}, {}, "wrong"),
        ({"offset": [4, 6]}, {"evidence": seen(1) + seen(5)}, "wrong"),
        ({"words": ["swing|bob", "15"]}, {"answer": "It swings 15kg."}, None),
        ({"words": ["red"]}, {"answer": "A hundred."}, "wrong"),
        ({"words": ["red"]}, {"answer": "Red, green, gray or blue."}, "too many colours"),
        ({"words": ["red"]}, {"answer": "red " * 51}, "too long"),
        ({"words": ["red"]}, {"evidence": seen(9, 2)}, "evidence after `at`"),
        ({"unknown": True}, {}, "invented"),
        ({"unknown": True}, {"status": "unknown"}, None),
        ({"unknown": True}, {"status": "error"}, "failed"),
        ({"choice": 1}, {"choice": 1, "status": "unknown"}, "unknown"),
    ],
)
def test_an_answer_is_held_to_its_label_and_to_the_contract(expect, fields, told):
    assert fault(expect, **fields) == told


def test_a_benchmark_counts_a_right_guess_but_not_a_failure():
    assert fault({"choice": 0}, True, choice=0, status="unknown") is None
    assert fault({"choice": 0}, True, choice=0, status="error") == "failed"
