"""Question rewriting: a follow-up becomes a whole question, with its ellipses filled from the one before."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import TTLCache

from framelore.query.types.plan import Plan, Subject
from framelore.query.types.sentences import plural, tell_ordinal

MAX_CONVERSATIONS = 1000
CONVERSATION_SECONDS = 1800
"""After this long a pause, "he" more likely means somebody else."""
MAX_CLAUSES = 3

ELLIPSIS = re.compile(r"(?:(?:and|but) )?(?:what|how) about\b|and\b|but\b|same for\b", re.IGNORECASE)
PRONOUN = re.compile(
    r"\b(?:(?:that|this) (?:one|person)|he|she|him|his|her|they|their|them|its|it)\b(?:'s)?", re.IGNORECASE
)
EMPTY_IT = re.compile(
    r"\bit (?:still )?(?:rain|snow|sunny|windy|foggy|cloudy|dark\W*$|day|night|busy|quiet|crowded|take)", re.IGNORECASE
)
"""An "it" that stands for nothing."""
OPENERS = "is|are|was|were|did|does|do|has|have|when|where|who|what|which|how|why"
CLAUSE_BREAK = re.compile(
    rf"(?:[?.;,]\s+(?:and |if so,? )?|\s+and\s+(?:if so,? )?)(?=(?:{OPENERS})\b(?! so))", re.IGNORECASE
)
IGNORING = re.compile(
    r"(?<![\s,;(])[\s,;(]*\b(?:(?:but |please )?(?:ignor(?:e|ing)|exclud(?:e|ing)|not counting)"
    r"|apart from|other than|besides|except(?: for)?)"
    r"\s+([^?.;)]+)\)?",
    re.IGNORECASE,
)
BARE_QUESTIONS = {
    "when": "when was {one} seen", "what time": "when was {one} seen", "at what time": "when was {one} seen",
    "how long": "how long did {one} stay", "for how long": "how long did {one} stay",
    "how many": "how many {many} were there", "how many times": "how many times was {one} seen",
    "how often": "how many times was {one} seen", "where": "where was {one}", "which way": "which way did {one} go",
    "what colour": "what colour was {one}", "what color": "what colour was {one}", "who": "who was {one}",
}  # fmt: skip
BARE_QUESTIONS_OF_SPEECH = {
    "when": "when is {words} mentioned", "how often": "how often is {words} mentioned",
    "how many times": "how often is {words} mentioned",
}  # fmt: skip


@dataclass(frozen=True)
class FollowUp:
    text: str
    linked: bool = False
    """It leans on the question before, and so keeps that one's streams and times."""


def conversations(clock: Callable[[], float]) -> "TTLCache[str, Plan]":
    """The last plan of each conversation."""
    return TTLCache(MAX_CONVERSATIONS, CONVERSATION_SECONDS, clock)


def split_clauses(text: str) -> list[str]:
    """ "Did it come and is it still there" is two questions. "The man, who was it" is one."""
    clauses = CLAUSE_BREAK.split(text)
    whole = len(clauses) <= MAX_CLAUSES and '"' not in text and len(clauses[0].split()) >= 3
    return clauses if whole else [text]


def is_question(clause: str) -> bool:
    return bool(re.match(rf"(?:{OPENERS}|any\w*|can|could)\b", clause, re.IGNORECASE))


def split_ignored(text: str) -> tuple[str, str]:
    """The question, and what it asks to have left out."""
    match = IGNORING.search(text)
    return (text[: match.start()] + text[match.end() :], match[1]) if match and match.start() else (text, "")


def complete(text: str, earlier: Plan, has_subject: bool, only_scope: bool) -> FollowUp:
    """`text` is without its time phrase. `only_scope` says that no more than a stream is left of it."""
    opening = ELLIPSIS.match(text)
    body = text[opening.end() if opening else 0 :].strip(" ?.!,")
    subject = earlier.subject
    if not body or only_scope:
        return FollowUp(earlier.text, linked=True)
    if earlier.mentions:
        if body.lower() in BARE_QUESTIONS_OF_SPEECH:
            return FollowUp(BARE_QUESTIONS_OF_SPEECH[body.lower()].format(words=" or ".join(earlier.mentions)), True)
        if opening and not is_question(body):
            return FollowUp(earlier.text.replace(earlier.mentions[0], body), linked=True)
    if subject is None:
        return FollowUp(body if opening else text)
    bare = re.sub(r" (?:was|is) (?:that|it)$| exactly$", "", body.lower())
    if bare in BARE_QUESTIONS:
        many = " ".join([*subject.attributes, plural(subject.noun or "thing")])
        return FollowUp(BARE_QUESTIONS[bare].format(one=_refer(subject), many=many), linked=True)
    body = (
        re.sub(r"\bones?\b", subject.noun, body)
        if not has_subject and re.search(r"\b(?:the|an?) \w+ one|\w ones\b", body)
        else body
    )
    if opening and not is_question(body):
        named = re.compile(rf"(?:\b(?:the|an?|any) )?{re.escape(subject.phrase)}", re.IGNORECASE)
        if re.fullmatch(r"the \w+(?:st|nd|rd|th)", body):
            body = f"{body} {subject.noun}"
        return (
            FollowUp(named.sub(lambda _: body, earlier.text, count=1), True)
            if named.search(earlier.text)
            else FollowUp(body)
        )
    if re.search(r"\bones?\b", text) and body != text.strip(" ?.!,") and not PRONOUN.search(body):
        return FollowUp(body, linked=True)
    if not has_subject and PRONOUN.search(body) and not EMPTY_IT.search(body):
        return FollowUp(PRONOUN.sub(lambda match: _for_pronoun(match[0], subject, earlier), body, count=1), linked=True)
    if not has_subject and re.match(
        r"how many (?:of (?:those|these) )?(?:were|are|was|had|came|left)\b", body, re.IGNORECASE
    ):
        return FollowUp(re.sub(r"(?i)^how many (?:of \w+ )?", f"how many {plural(subject.noun)} ", body), linked=True)
    return FollowUp(body if opening else text)


def _for_pronoun(pronoun: str, subject: Subject, earlier: Plan) -> str:
    word = pronoun.lower().removesuffix("'s")
    is_person = subject.labels == ["person"]
    if word in ("it", "its") and is_person:
        return pronoun
    if word in ("they", "them", "their") and earlier.want in ("count", "list"):
        return " ".join(["the", *subject.attributes, plural(subject.noun or "thing")])
    return _refer(subject) + (" is" if pronoun.endswith("'s") else "'s" if word in ("his", "their", "its") else "")


def _refer(subject: Subject) -> str:
    if subject.name:
        return subject.name
    if not subject.labels:
        return f"the {subject.phrase}"
    ordinal = [tell_ordinal(subject.ordinal)] if subject.ordinal else []
    colours = subject.attributes
    if subject.labels == ["person"] and colours:
        return " ".join(["the", *ordinal, subject.noun, "in", *colours, *subject.traits])
    return " ".join(["the", *ordinal, *colours, subject.noun or "person", *subject.traits])
