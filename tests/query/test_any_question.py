"""Whatever is asked, there is an answer that keeps the contract."""

import random

from framelore.query.grammar.templates import templates
from tests.query.computed.rig import computing
from tests.query.grammar.test_questions import WORDINGS
from tests.query.street import LEFT, START, activity, said, seen, watched

AT = 500
MEMORY = [
    watched(0, 600, "door", senses=("sight", "hearing")),
    watched(0, 600, camera="fixed"),
    seen("person", 10, 30, "red", "person_a", "Courier"),
    seen("person", 100, 130, "blue", "person_b"),
    seen("car", 120, 520, "red"),
    seen("person", 550, 560, "red"),
    activity(20, 30, "parcel", "left", (LEFT,)),
    activity(200, 210, "animal"),
    said(20, "The parcel is at the gate", "door"),
]
PLACES = {"zones": {"porch": [(0, 0), (1, 0), (1, 1)]}, "lines": {"threshold": {"points": [(0.7, 1), (0.7, 0)]}}}
FRAGMENTS = ["when?", "who?", "how long?", "how many times?", "and cars?", "what colour?", "did he come back", "now?"]


async def test_every_wording_with_a_follow_up_and_any_jumble_of_words_is_answered(tmp_path):
    chance, words = random.Random(21), [*sorted(templates().bases), "the", "or", ",", "did", "2", "'s", "\0", "☂"]
    computed = [question for question, gist in WORDINGS.items() if not gist.startswith("open")]
    questions = [one for question in computed for one in (question, chance.choice(FRAGMENTS))]
    questions += [" ".join(chance.choices(words, k=chance.randint(1, 6))) for _ in range(40)]
    async with computing(tmp_path, *MEMORY, streams={"cam": PLACES}) as ask:
        failed = []
        for before, question in zip(["", *questions], questions, strict=False):
            answer = await ask(question, at=AT, method="compute", conversation="ours")
            failed += [(before, question, answer.error)] * (answer.status == "error" and not answer.bad_input)
            assert answer.answer and answer.model_dump_json(), question
            assert all(one.time.timestamp() + one.duration <= START + AT + 0.01 for one in answer.evidence), question
    assert not failed
