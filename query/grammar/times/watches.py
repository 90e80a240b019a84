"""The times in a watch's words: how long it must hold, and in which hours."""

import re
import unicodedata
from dataclasses import dataclass

from framelore.config.errors import InputError
from framelore.query.grammar.times.hours import read_hours
from framelore.query.grammar.times.terms import DAY_PARTS, Term, find_terms

MAX_SECONDS = 7 * 86400
"""The longest that something may have to hold. That much is read again after a restart."""
SPELLINGS = (
    (r">=|≥", " at least "), (r"<=|≤", " at most "), (">", " more than "), ("<", " less than "),
    (r"(?<=\d)\+", " or more "), ("&", " and "), (r"(?<=[a-z])/(?=[a-z])", " or "),
    (r"\ban? (\w+) and a half\b", r"1.5 \1s"), (r"(?i)\b((?:mon|tues|wednes|thurs|fri|satur|sun)day)s\b", r"\1"),
    (r"\s+", " "),
)  # fmt: skip
QUOTATION = re.compile(r"\"[^\"]+\"|“[^”]+”|(?<!\w)'[^']+'(?!\w)")


@dataclass(frozen=True)
class TimedWording:
    rest: str
    seconds: float = 0
    is_period: bool = False
    """The length is one in which things happen ("within an hour"), not one for which they last."""
    hours: str | None = None


def take_times(text: str) -> TimedWording:
    """Signs are spelt out, and quotations stay as they are. Raises InputError for a time that no watch can keep to."""
    quotations = iter(QUOTATION.findall(text))
    text = unicodedata.normalize("NFKC", QUOTATION.sub("\1", text.replace("\1", "")))
    for sign, words in SPELLINGS:
        text = re.sub(sign, words, text)
    # Read as of a recording, a length counts after "after" too. A bare one gets the "for" that it lacks.
    text = re.sub(r"\b(?:within|after|(?<=spends )|(?<=spend )|^(?=\d+ \w+ without)|in(?= \d+ ?[a-z]))\s?", _lead, text)
    # In "between 2 and 4 people", the numbers are no hours.
    counts = re.search(r"\bbetween \d+ and \d+ (?![ap]\.?m\b|o'?clock|on |at )[a-z]", text)
    terms = [term for term in find_terms(text, recording=False) if not (counts and term.text.isdigit())]
    lengths = [term for term in terms if term.kind in ("longer", "last")]
    clocks = [term for term in terms if term.kind in ("clock", "part", "weekdays") or _is_weekday(term)]
    for term in terms:
        if term not in (*lengths[:1], *clocks):
            raise InputError(
                f"I can't watch for “{text[term.start : term.end].strip()}”. A watch can wait until something has "
                "lasted (“for over 2 minutes”) and keep to hours (“between 10pm and 6am”)."
            )
    hours = [_as_hours(term) for term in clocks]
    rest = text
    for term in reversed(terms):
        rest = f"{rest[: term.start]} {rest[term.end :]}"
    rest, nights = re.subn(r"\b(?:(?:at|by) night|after dark)\b", "", rest)
    seconds = lengths[0].seconds if lengths else 0
    if seconds > MAX_SECONDS:
        raise InputError(f"A watch waits at most {MAX_SECONDS // 86400} days for something to last.")
    is_period = any(term.kind == "last" or text[: term.start].endswith("\0") for term in lengths)
    rest = re.sub("\1", lambda _: next(quotations), " ".join(rest.replace("\0", "").split()).strip(" ,"))
    return TimedWording(rest, seconds, is_period, " ".join(["night"] * nights + hours) or None)


def _lead(match: re.Match[str]) -> str:
    following = find_terms(f"for {match.string[match.end() :]}", recording=False)
    if not following or following[0].start or following[0].kind != "longer":
        return match[0]
    return "\0for " if match[0].strip() in ("within", "in") else "for "


def _is_weekday(term: Term) -> bool:
    return term.kind == "day" and term.text.removesuffix("day").isalpha() and term.text[:2] not in ("to", "ye")


def _as_hours(term: Term) -> str:
    if term.kind == "clock" and term.lead in ("after", "since"):
        # "After 10pm" does not stop at midnight, and "after midnight" does not last all day.
        hour = read_hours(f"{term.text}-24:00").shifts[0].start / 60
        is_night = not 0 < hour < DAY_PARTS["evening"][0]
        return f"{term.text}-{DAY_PARTS['night'][1] % 24 if is_night else 24:02}:00"
    if term.kind == "clock" and term.lead == "before":
        return f"00:00-{term.text}"
    is_end = term.lead in ("-", "to", "through", "until", "till") or (term.kind == "clock" and term.lead == "and")
    return f"- {term.text}" if is_end else term.text
