import pytest

from framelore.config.errors import InputError
from framelore.query.grammar.modes import take_modes
from framelore.query.types.modes import ModeChange
from tests.query.grammar.watches.test_parser import WORDINGS

KNOWN = ["home", "away", "night", "party", "school run", "отпуск"]
BUT_HOME = "away night party"
ARMED = {
    "away party": [
        "while I'm away", "when I am away", "if we’re out", "WHILE IM AWAY", "when nobody is home", "while away",
        "and no one's at home", "but only when we are not home", "while the shop is closed", "when I'm not in",
        "while we're on holiday", "only while the house is empty", "when there's nobody home",
    ],
    BUT_HOME: ["unless I'm home", "except when we are at home", "but not while I'm home", "unless in home mode"],
    "home night party": ["while I'm home", "unless I'm away", "when someone is home", "when not in away mode"],
    "night party": ["while we're asleep"],
    "night": ["in night mode", "when night mode is on", "during the night mode", "if the mode is set to night"],
    "away night": ["in away or night mode", "in away mode or in night mode", "when the mode is night or away"],
    "party": ["in Party mode", "while we're at a party"],
    "home away night": ["except in party mode", "when party mode is off", "unless the mode is party"],
}  # fmt: skip


def armed(rule):
    return " ".join(mode for mode in KNOWN[:4] if rule.allows(ModeChange(time=0, mode=mode)))


@pytest.mark.parametrize("modes", ARMED)
def test_a_clause_is_read_at_either_end_and_nothing_else_is_taken(modes):
    for clause in ARMED[modes]:
        texts = {f"a dog appears {clause}": "a dog appears", f"a dog appears, {clause} on cam": "a dog appears on cam"}
        if not clause.startswith(("and", "but")):
            texts[f"{clause}, tell me if a dog appears"] = "tell me if a dog appears"
        for text, left in texts.items():
            rest, rule = take_modes(text, KNOWN)
            assert (rest, rule and armed(rule)) == (left, modes), text


def test_own_names_may_have_spaces_and_any_script():
    assert take_modes("a dog appears in School Run or Отпуск mode", KNOWN)[1].names == ("school run", "отпуск")
    assert take_modes("tell me when I'm away and a dog appears", KNOWN)[0] == "tell me when a dog appears"


def test_other_watches_keep_their_words():
    others = [
        "a person appears at night", "tell me when nobody is home for an hour", "when nobody is home on back-door",
        "tell me when everyone is gone from the driveway", 'someone says "call me when I\'m home"',
        "they talk about dark mode", "someone says wake me when I am ready", "a person walks up and away",
    ]  # fmt: skip
    for text in [*others, *(words for case in WORDINGS["understood"] for words in case["words"])]:
        assert take_modes(text, KNOWN) == (text, None)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("someone falls while I'm in Paris", "which modes"),
        ("someone falls while I'm in the garden", "which modes"),
        ("a dog appears in siesta mode", "The modes are home, away"),
        ("someone says help in siesta mode", "which modes"),
        ("a dog appears in away or siesta mode", "which modes"),
        ("a dog appears while I'm away or asleep", "which modes"),
        ("a dog appears while I'm away unless in party mode", "one place"),
        ("tell me when I'm away", "Add what it waits for"),
    ],
)
def test_a_condition_that_is_not_read_is_refused(text, reason):
    with pytest.raises(InputError, match=reason):
        take_modes(text, KNOWN)
