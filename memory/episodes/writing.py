"""A small model writes a closed chapter's title and gist. It invents, so only what the transcript bears out is kept."""

import re
from collections.abc import Sequence
from itertools import groupby

from framelore.memory.episodes.keywords import keywords
from framelore.memory.episodes.schematic import key_lines
from framelore.memory.types.text import shorten, stem, topic_words, words_of
from framelore.memory.views.excerpt import TranscriptLine
from framelore.models.chat import count_tokens
from framelore.models.client import Models

MIN_TITLED_TOKENS = 120
"""About half a minute of talk. Less is not worth a second of a core."""
MIN_GIST_TOKENS = 400
"""Under this, a summary has room only for the speaker's own words."""
READ_TOKENS = 420
"""The key sentences that the model reads. Its time grows with them."""
OPENING_TOKENS = 200
TITLE_TOKENS = 14
MAIN_THEMES = 10
"""A title must name one of so many of the chapter's main words."""
GIST_TOKENS = 56
EVIDENCE_LINES = 4
"""The sentences that must hold all that a written one says. More lets it join things that were not said together."""
MIN_CLAIM_WORDS = 2
ENTAILED = 0.9
"""The model's chance of "yes" from which a sentence follows from its evidence. It leans to yes."""

TITLE_PROMPT = "{talk}\n\nWhat is the topic of this discussion? Answer in a few words."
GIST_PROMPT = "Dialogue:\n{talk}\n\nWhat was going on in that conversation?"
CHECK_PROMPT = '{talk}\n\nBased on the text above, can we conclude that "{claim}"?\nOPTIONS:\n- yes\n- no'

REPORTING = re.compile(
    r"\b(?:ask|tell|told|talk|say|said|discuss|explain|describ|suggest|propos|present|introduc|mention|think|thought"
    r"|believ|want|speaker|group|team|meeting)(?:e|e?s|ed|ing|ions?|ations?)?\b",
    re.I,
)
"""Words about the talk itself, which need not have been said. "Decided" and "agreed" must have been."""
DENIAL = re.compile(r"\b(?:no|not|never|nothing|nobody|none|cannot|without)\b|n['’]t\b", re.I)
SENTENCE = re.compile(r"\S.*?[.!](?=\s+[A-Z]|$)")


async def write_title(speech: Sequence[TranscriptLine], models: Models) -> str:
    """Empty where there is none, or it has a word that nobody said, or it names a side matter."""
    if not _is_worth(speech, MIN_TITLED_TOKENS):
        return ""
    whole, main = " ".join(line.clean for line in speech), _terms(keywords(speech, count=MAIN_THEMES))
    # The opening gets the second try, since it tends to name the topic.
    for talk in " ".join(line.clean for line in key_lines(speech, READ_TOKENS)), shorten(whole, OPENING_TOKENS):
        title = (await models.reason(TITLE_PROMPT.format(talk=talk), TITLE_TOKENS)).text.rstrip(". ")
        if _terms(title) <= _terms(whole) and _terms(title) & main and not _repeats(title):
            return title[0].upper() + title[1:]
    return ""


async def write_gist(speech: Sequence[TranscriptLine], models: Models) -> str:
    """Whole sentences on what went on, or none."""
    if not _is_worth(speech, MIN_GIST_TOKENS):
        return ""
    reply = await models.reason(GIST_PROMPT.format(talk=_dialogue(key_lines(speech, READ_TOKENS))), GIST_TOKENS)
    kept = []
    for claim in dict.fromkeys(SENTENCE.findall(reply.text)):
        if await _is_borne_out(claim, speech, models):
            kept.append(claim)
        elif kept:
            break
    return " ".join(kept)


async def _is_borne_out(claim: str, speech: Sequence[TranscriptLine], models: Models) -> bool:
    """A few sentences must hold all its words, names and figures, and the model must find that it follows from them."""
    evidence = _evidence(claim, speech)
    # "He" would point at a sentence that may have been dropped, and guesses at who speaks.
    if not evidence or _repeats(claim) or re.search(r"\b(?:he|she|his|her|him)\b|^(?:they|it)\b|:", claim, re.I):
        return False
    if DENIAL.search(claim) and not any(DENIAL.search(line.clean) for line in evidence):
        return False
    verdict = await models.reason(CHECK_PROMPT.format(talk=_dialogue(evidence), claim=claim.rstrip(".")), 3)
    return verdict.text.lower().startswith("yes") and verdict.chance >= ENTAILED


def _evidence(claim: str, speech: Sequence[TranscriptLine]) -> list[TranscriptLine]:
    """The fewest sentences that hold its words between them, or none. A speaker's name stands with what they said."""
    missing = _terms(claim)
    if len(missing - _terms(" ".join({line.speaker for line in speech}))) < MIN_CLAIM_WORDS:
        return []
    terms = {line: _terms(f"{line.speaker} {line.clean}") for line in speech}
    evidence: list[TranscriptLine] = []
    while missing and len(evidence) < EVIDENCE_LINES:
        evidence.append(max(speech, key=lambda line: len(terms[line] & missing)))
        missing -= terms[evidence[-1]]
    return [] if missing else sorted(evidence, key=lambda line: line.start)


def _terms(text: str) -> set[str]:
    """Stems, cut further so that "draws" meets "drawing". A figure stays whole."""
    # Transcribers spell out letters, as in T_V_.
    text = REPORTING.sub("", re.sub(r"(?<=[A-Z])_", "", text))
    figures = set(re.findall(r"\d+(?:[.,]\d+)*", text))
    words = (word for word in words_of(text) if not word.isdigit() and topic_words(word))
    return figures | {stem(re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word.casefold())) for word in words}


def _repeats(text: str) -> bool:
    return bool(re.search(r"(\b\w+ \w+\b).*\b\1\b.*\b\1\b|\b(\w+(?: \w+)?),? \2\b", text, re.I))


def _is_worth(speech: Sequence[TranscriptLine], least_tokens: int) -> bool:
    """The model knows English alone."""
    tokens = [count_tokens(line.clean) * (1 if line.language == "en" else -1) for line in speech]
    return sum(tokens) >= least_tokens


def _dialogue(lines: Sequence[TranscriptLine]) -> str:
    turns = ((who, " ".join(line.clean for line in turn)) for who, turn in groupby(lines, lambda line: line.speaker))
    return "\n".join(f"{who}: {text}" if who else text for who, text in turns)
