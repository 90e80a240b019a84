"""Tokenizes a time phrase into its terms."""

import re
from dataclasses import dataclass, replace
from typing import Literal, cast

from number_parser import parse_number

TermKind = Literal[
    "day", "part", "clock", "weekdays", "last", "first", "ago", "offset", "stretch", "longer", "shorter", "length",
    "bare",
]  # fmt: skip

DAY_PARTS = {
    "morning": (5, 12), "lunchtime": (12, 14), "afternoon": (12, 18), "evening": (17, 24),
    "night": (20, 31), "tonight": (18, 31), "overnight": (20, 31),
}  # fmt: skip
"""Hours from the midnight before."""
UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
LOOSE_AMOUNTS = {"a": 1, "an": 1, "half": 0.5, "couple": 2, "few": 5, "quarter": 0.25}

_SPELT = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|fifteen|twenty|thirty|forty|fifty|sixty|ninety"
_NUMBER = rf"\d+(?:\.\d+)?|(?:{_SPELT})(?:[ -](?:{_SPELT}))?"
_AMOUNT = rf"{_NUMBER}|half(?: an?)?|(?:a )?(?:couple(?: of)?|few|quarter of an)|an?"
_UNIT = r"seconds?|secs?|minutes?|mins?|hours?|hrs?|days?|weeks?"
_LENGTH = rf"(?:(?:{_AMOUNT})[ -]?(?:{_UNIT})|\d+ ?[smhd])(?: (?:and )?(?:{_NUMBER}) (?:seconds?|minutes?))?"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thur?s?|fri|sat(?:ur)?|sun)day"
_SHORT_WEEKDAY = r"mon|tues?|wed|thur?s?|fri|sat|sun"
_MONTH = (
    r"(?:jan|febr?)(?:uary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?|oct|nov|dec"
    r"|(?:septem|octo|novem|decem)ber"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = rf"\d{{4}}-\d\d-\d\d|(?:{_DAY} (?:of )?(?:{_MONTH})|(?:{_MONTH}) {_DAY})(?:,? \d{{4}})?"
_LEAD = (
    r"since|after|before|until|(?<!the )till|up to|between|from|through|to|and|by|around|about|at|on|in|during|within"
    r"|over|for"
)
_FOOTAGE = r"(?:the|this) (?:video|clip|recording|footage|film|lecture|trailer|audio)"
_OF_FOOTAGE = rf"(?: (?:of|into|in) {_FOOTAGE})?"
_TERMS: dict[TermKind, str] = {
    "longer": rf"(?:(?:more|longer) than|over|at least) {_LENGTH}|{_LENGTH} or (?:more|longer)",
    "shorter": rf"(?:(?:less|shorter) than|under|at most) {_LENGTH}",
    "last": rf"(?:last|past|previous|final) (?:{_LENGTH}|minute|hour)"
    r"|(?<=the )(?:last|past) (?:day|week)|past (?:day|week)",
    "first": rf"(?:first|opening) (?:{_LENGTH}|minute|hour)",
    "stretch": r"(?:first|second|last) half|(?<=in the )(?:opening|closing) (?:shot|scene|moments)"
    r"|(?:(?:(?<=at the )|(?<=around the )|(?:near|towards?) the )(?:very )?(?:start|beginning|end)"
    rf"|(?<=in the )(?:beginning|middle))(?! of (?!{_FOOTAGE}))|half ?way through(?: {_FOOTAGE}|(?=\W*$|,))",
    "ago": rf"{_LENGTH} (?:ago|earlier)",
    "offset": rf"{_LENGTH}(?: mark| point| in(?=\W*$|,)|(?= into ))|(?:second|minute) \d+",
    "length": _LENGTH,
    "weekdays": r"week ?days|weekends|work(?:ing )?days",
    "day": rf"(?:day before )?yesterday|(?:earlier |so far )?today|tomorrow|(?:(?:earlier )?this|last) (?:week|month)"
    rf"|(?:this |last )?(?:weekend|{_WEEKDAY})|{_DATE}|{_SHORT_WEEKDAY}",
    "part": rf"(?:(?:earlier )?this |last |earlier (?=tonight))?(?:{'|'.join(DAY_PARTS)})",
    "clock": rf"\d\d?(?:[:.]\d\d){{0,2}} ?[ap]\.?m\.?|\d\d?(?::\d\d){{1,2}}(?: mark)?"
    rf"|(?:\d\d?|{_SPELT}) (?:o'?clock|[ap]m)|noon|midday|midnight",
    "bare": r"\d+",
}
_TERM = re.compile(
    rf"(?:(?:\b(?P<lead>{_LEAD}) |(?P<dash> ?[-–] ?))(?:(?:about|around|roughly) )?|(?<![\w:.]))(?:the )?"
    rf"(?:{'|'.join(f'(?P<{kind}>{pattern})' for kind, pattern in _TERMS.items())})(?![\w:]|\.\d)(?:'s)?{_OF_FOOTAGE}",
    re.IGNORECASE,
)
_BARE_LEADS = ("at", "around", "after", "before", "since", "until", "till", "between", "from")
_PARTICLES = ("by", "in", "on", "over", "around", "about", "through")
_SELF_LED = ("today", "yesterday", "tonight", "overnight", "this ", "last ")
"""These need no preposition, so the "by" of "came by yesterday" belongs to the verb."""
_JOINS = ("-", "to", "and", "through", "until", "till")
_PLACED = re.compile(r"\b(?:the \w+|is|are|was|were|stand\w*|stood|sit\w*|sat|parked) $", re.IGNORECASE)
"""After these, "in the middle" is a place in the picture."""
_STAYS = re.compile(
    r"(?<!the )(?<!(?:in|to|ed|er) the car )"
    r"\b(?:stay|remain|linger|loiter|wait|park|h[au]ng|stand|stood|open|empty|spen[dt])",
    re.IGNORECASE,
)
"""After these verbs, "over 5 minutes" is a least length, and no period. "The waiting room" holds no verb."""


@dataclass(frozen=True)
class Term:
    kind: TermKind
    text: str
    lead: str
    """The preposition before it, or "-"."""
    start: int
    end: int
    seconds: float = 0


def find_terms(text: str, recording: bool, by_clock: bool = False) -> list[Term]:
    """In a `recording`, "14:25" is an offset, unless it is read `by_clock`."""
    found = []
    for match in _TERM.finditer(text):
        kind = cast(TermKind, next(kind for kind in _TERMS if match[kind]))
        lead = "-" if match["dash"] else (match["lead"] or "").lower()
        start, words = match.start(), match[kind].lower().removeprefix("earlier ").removeprefix("so far ")
        if words == "middle" and match.end() == match.end(kind) and _PLACED.search(text[max(0, start - 40) : start]):
            continue
        if lead in _PARTICLES and words.startswith(_SELF_LED) and not match[0].lower().startswith(f"{lead} the"):
            lead, start = "", match.start(kind)
        if (kind, lead) == ("length", "over") and _STAYS.search(text[max(0, start - 60) : start]):
            kind = "longer"
        if text.count('"', 0, start) % 2 == 0:
            found.append(Term(kind, words, lead, start, match.end()))
    terms = []
    for before, term, after in zip([None, *found], found, [*found[1:], None], strict=False):
        opens = after if after and after.lead in _JOINS and not text[term.end : after.start].strip() else None
        closes = before if before and term.lead in _JOINS and not text[before.end : term.start].strip() else None
        beside = any(other and are_beside(text, term, other) for other in (before, after))
        if not closes and term.lead in ("-", "to", "and"):
            term = replace(term, lead="")
        if opens and term.lead not in ("since", "after"):
            term = replace(term, lead="from")
        offsets = recording and not (by_clock and not re.search(r"(?i) (mark|into)\b", text[term.start : term.end]))
        if settled := _settle(term, opens or closes, beside, text[term.end :], recording, offsets):
            terms.append(settled)
    return terms


def are_beside(text: str, one: Term, other: Term) -> bool:
    return not text[min(one.end, other.end) : max(one.start, other.start)].strip()


def _settle(
    term: Term, partner: Term | None, beside: bool, following: str, recording: bool, offsets: bool
) -> Term | None:
    """Decide what a term is that could be several things, or that it is no time at all."""
    if term.kind == "bare":
        if partner and partner.kind in ("length", "offset") and recording:
            unit = UNIT_SECONDS[re.findall(r"\b[smhdw]|(?<=\d)[smhd]", partner.text)[-1]]
            return replace(term, kind="offset", seconds=int(term.text) * unit)
        alone = beside or (not following[:1].strip(" ") and not following.strip()) or following[:1] in ",?.!;"
        is_hour = int(term.text) <= 23 and (partner or term.lead in _BARE_LEADS) and alone
        if partner and partner.kind == "bare" and term.lead == "from":
            is_hour = is_hour and not offsets
        is_hour = is_hour and (not offsets or (partner is not None and partner.kind == "clock"))
        return replace(term, kind="clock") if is_hour else None
    if term.kind == "clock":
        text = re.sub(r"(?<=\d)\.(?=\d)", ":", term.text).replace(".", "")
        text = re.sub(rf"^({_SPELT})\b", lambda word: str(parse_number(word[0])), text)
        text = re.sub(r" ?(o'?clock|mark)| ", "", text)
        if offsets and re.fullmatch(r"\d+(:\d\d)+", text):
            seconds = sum(int(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))
            return replace(term, kind="offset", seconds=seconds)
        return replace(term, text=text)
    if term.kind == "day" and re.fullmatch(_SHORT_WEEKDAY, term.text):
        # "Sat" and "sun" are words too.
        is_led = (partner and partner.kind == "day") or term.lead in ("since", "until")
        return term if is_led or term.text not in ("sat", "sun", "wed") else None
    if term.kind == "part":
        is_led = term.lead in ("in", "during", "since", "at")
        is_time = beside or is_led or " " in term.text or term.text.endswith("night")
        return term if is_time and (beside or term.text != "night" or term.lead == "during") else None
    if term.kind in ("day", "weekdays"):
        return term
    if term.kind == "stretch":
        return term if recording else None
    term = replace(term, seconds=_seconds(term.text))
    if term.kind == "length":
        if term.lead == "for":
            return replace(term, kind="longer")
        is_offset = partner or term.lead in (*_BARE_LEADS, "by", "up to")
        return replace(term, kind="offset") if recording and is_offset else None
    return term if recording or term.kind not in ("first", "offset") else None


def _seconds(text: str) -> float:
    if counted := re.fullmatch(r"(second|minute) (\d+)", text):
        return int(counted[2]) * UNIT_SECONDS[counted[1][0]]
    total = 0.0
    for amount, unit in re.findall(rf"(?:\b({_AMOUNT})[ -]?|\b)({_UNIT}|(?<=[\d ])[smhd])\b", text):
        loose = [LOOSE_AMOUNTS[word] for word in amount.split() if word in LOOSE_AMOUNTS]
        if loose or not amount:
            number = next((value for value in loose if value != 1), 1)
        else:
            number = float(amount) if amount[0].isdigit() else parse_number(amount.replace("-", " ")) or 1
        total += number * UNIT_SECONDS[unit[0]]
    return total
