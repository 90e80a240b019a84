"""The form of a question: whether it wants a yes or a no, or offers its own alternatives."""

from framelore.query.grammar.parsed_question import ARTICLES, ParsedQuestion

AUXILIARIES = ("be", "do", "have", "can", "could", "will", "would", "should", "may", "if", "whether")
QUESTION_WORDS = ("what", "which", "who", "whom", "whose", "where", "when", "why", "how")
EVERYONE = frozenset(("everyone", "everybody", "every", "all"))
DEFINITE_OPENERS = ("the", "it", "this", "that", "he", "she", "they", "his", "her", "their")
ASKING_GROUPS = ("want", "attribute", "extreme", "group", "unit", "ordinal", "speech")


def is_yes_no(reading: ParsedQuestion) -> bool:
    starts = [0, *(index + 1 for index, word in enumerate(reading.words) if word in (",", "-", ":"))]
    starts = [start for start in starts if start < len(reading.tokens) and not _is_hyphen(reading, start - 1)]
    last = starts[-1] if starts else 0
    if reading.word(0) in QUESTION_WORDS or reading.word(last) in QUESTION_WORDS:
        return False
    if reading.word(last + 1) in QUESTION_WORDS[:2]:
        return False
    opener = next((start for start in starts if reading.tokens[start].lemma.lower() in AUXILIARIES), None)
    if opener is not None:
        return not (reading.word(opener + 1) == "you" and reading.find("want"))
    return reading.word(0).startswith("any") or _is_bare_statement(reading)


def _is_hyphen(reading: ParsedQuestion, index: int) -> bool:
    return index >= 0 and reading.parse.text[reading.tokens[index].offset + 1 :][:1].isalnum()


def _is_bare_statement(reading: ParsedQuestion) -> bool:
    """ "Gate open?" and "man wearing a hat?" leave out their "is". "Main topic?" and "price of it?" ask for a thing."""
    words = [token for token in reading.tokens if token.pos != "PUNCT"]
    if len(words) < 2 or any(reading.find(group) for group in ASKING_GROUPS):
        return False
    if set(reading.words) & {*QUESTION_WORDS, "of"} or words[0].tag == "VB":
        return False
    noun = next((token.index for token in words if token.pos in ("NOUN", "PROPN", "PRON")), len(reading.tokens))
    return any(t.pos in ("ADJ", "VERB") or reading.at(t.index, "tense", "now") for t in words if t.index > noun)


def is_seeking(reading: ParsedQuestion) -> bool:
    """ "Find the shot of the old man" asks when."""
    opening = " ".join(reading.words[:2])
    seeks = reading.word(0) in ("find", "locate") or opening in ("jump to", "skip to", "show me")
    return seeks and not {"all", "every", "out", *QUESTION_WORDS[:2], "how", "why", "who"}.intersection(reading.words)


def find_alternatives(reading: ParsedQuestion) -> list[str]:
    """The two sides of "is it indoors or outdoors". "Is there a cat or a dog" wants a yes or a no, and has none."""
    if reading.words.count("or") != 1 or reading.word(1) not in DEFINITE_OPENERS or reading.find("tense", "ever"):
        return []
    joint = reading.words.index("or")
    right = [token for token in reading.tokens[joint + 1 :] if token.pos != "PUNCT"]
    if not right or reading.word(joint + 1) in ("not", "no", "more", "less", "fewer", "so", "something", "anything"):
        return []
    # The left side opens as the right one does, or else has as many words.
    alike = [
        token.index
        for token in reading.tokens[2:joint]
        if token.tag == right[0].tag or {token.text, right[0].text} <= set(ARTICLES)
    ]
    start = alike[-1] if alike else max(2, joint - len(right))
    left = reading.text(range(start, joint)).strip(" ,")
    return [left, reading.text(token.index for token in right)] if left else []
