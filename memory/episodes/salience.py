"""How well a spoken sentence serves in a summary, apart from its subject: whole, fluent, and with a result in it."""

import re

from framelore.memory.types.text import stem, word_set, words_of
from framelore.memory.views.excerpt import FULL_STOPS, TranscriptLine

WHOLE_WORDS = 10
"""A sentence with fewer words seldom makes sense alone."""
QUESTION_DISCOUNT = 0.5
FRAGMENT_DISCOUNT = 0.6
"""For one that was broken off, or begins in the middle."""
STUMBLE_DISCOUNT = 0.8
"""For each false start that is left in it."""
COURTESY_DISCOUNT = 0.4
RESULT_BONUS = 1.4
FIGURE_BONUS = 1.3

RESULT = re.compile(
    r"\b(?:decid\w+|decision|agreed?|conclu\w+|propos\w+|suggest\w*|recommend\w*|result\w*|turn(?:s|ed) out"
    r"|found that|(?:our|the) (?:aim|goal|plan|target)|we(?: will|['’]ll| should| must| need| want| have to)"
    r"|we(?: are|['’]re) (?:going|planning|aiming) to)\b",
    re.I,
)
FIGURE = re.compile(
    r"\d|\b(?:\w+teen|twelve|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|per ?cent)\b", re.I
)
COURTESY = re.compile(r"\b(?:thanks?|sorry|please|welcome|good (?:morning|afternoon|evening))\b|\[", re.I)
STUMBLE = re.compile(r"(?<![\w'’])[b-hj-z](?![\w'’])|\b(\w+(?: \w+)?) \1\b|\w- |\b(?:yeah|okay|oh)\b", re.I)
EMPTY_TERMS = frozenset(map(stem, word_set("yeah yep okay ok oh huh kay mm hmm uh um maybe actually thank sorry")))
"""Rare in print, so they pass for topic words."""


def salience(line: TranscriptLine) -> float:
    """A factor, about 1 for a plain statement. The wordings that it knows are English."""
    if line.kind != "speech":
        return 1
    text = line.clean
    weight = min(1, len(words_of(text)) / WHOLE_WORDS) * (QUESTION_DISCOUNT if text.endswith("?") else 1)
    if not text.rstrip("\"'”’)»").endswith(FULL_STOPS) or line.text[0].islower():
        weight *= FRAGMENT_DISCOUNT
    if line.language == "en":
        weight *= STUMBLE_DISCOUNT ** len(STUMBLE.findall(text))
        for pattern, factor in (RESULT, RESULT_BONUS), (FIGURE, FIGURE_BONUS), (COURTESY, COURTESY_DISCOUNT):
            weight *= factor if pattern.search(text) else 1
    return weight
