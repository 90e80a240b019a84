"""What sort of answer an open question wants."""

import pytest

from framelore.query.grammar.open.focus import find_focus


@pytest.mark.parametrize(
    ("question", "is_yes_or_no"),
    [
        ("Could you give me the opening words?", False),
        ("Would you read out the last sentence?", False),
        ("Can you see a ladder?", True),
        ("Could you hear any applause?", True),
        ("Could the rocket fly?", True),
    ],
)
async def test_a_polite_request_wants_no_yes_or_no(real_models, question, is_yes_or_no):
    (parse,) = await real_models.parse([question])
    assert (find_focus(parse).sort == "truth") == is_yes_or_no
