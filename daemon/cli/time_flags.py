"""--since, --until, --at and --start in the words of a question, such as "yesterday 6pm"."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dateutil.parser import parserinfo
from pydantic import TypeAdapter, ValidationError

from framelore.config.errors import InputError
from framelore.config.pasted import as_typed
from framelore.daemon.core.output import Row
from framelore.memory.types.window import Extent
from framelore.query.grammar.times.phrases import read_times
from framelore.query.grammar.times.terms import Term, find_terms
from framelore.query.types.messages import Moment

MAX_CHARACTERS = 100
CALENDAR = ("day", "part", "clock")
WEEK, YEAR = timedelta(days=7), timedelta(days=365)
HELP = 'Give a time such as "yesterday 6pm", "2 hours ago" or 2026-03-01T08:00:00Z, or seconds into a recording.'


def resolve_times(args: Namespace, now: datetime, streams: Sequence[Row]) -> None:
    """Once for a command, so that `forget` deletes exactly the interval that it showed."""
    chosen = getattr(args, "stream", None)
    names = [chosen] if isinstance(chosen, str) else chosen
    own = [stream for stream in streams if not names or stream["name"] in names]
    reader = TimeReader(now, strict=args.command in ("forget", "replay"))
    if len(own) == 1 and own[0]["start"] and not own[0]["live"] and args.command != "replay":
        start, end = (datetime.fromisoformat(own[0][key]).astimezone(now.tzinfo) for key in ("start", "end"))
        reader = replace(reader, recording=(start, end), dated=bool(own[0].get("dated")))
    for flag in ("since", "until", "at", "start"):
        given = getattr(args, flag, None)
        after = getattr(args, "since", None) if flag == "until" else None
        if isinstance(given, list):
            setattr(args, flag, [reader.read(flag, text) for text in given])
        elif given is not None:
            setattr(args, flag, reader.read(flag, given, after))


@dataclass(frozen=True)
class TimeReader:
    now: datetime
    """In the user's zone."""
    strict: bool = False
    """What can't be undone takes no time that could mean two things."""
    recording: tuple[datetime, datetime] | None = None
    """The start and end of the one recording that is asked about."""
    dated: bool = False
    """Its times are told by the clock, so 18:30 is read as in a question."""

    def read(self, flag: str, given: str, after: str | None = None) -> str:
        """As RFC 3339, or seconds. An interval, such as a day, stands for its beginning."""
        text = as_typed(given)
        if _moment(text) is not None or re.fullmatch(r"-[\d.]+", text):
            return text
        try:
            if len(text) > MAX_CHARACTERS:
                raise ValueError("is too long")
            moment = self._in_words(re.sub(rf"^{flag} ", "", text.lower()).replace(",", ""), _moment(after))
        except ValueError as error:
            raise InputError(f"--{flag}: {given[:MAX_CHARACTERS]!r} {error}. {HELP}") from None
        return moment.isoformat()

    def _in_words(self, text: str, after: float | datetime | None) -> datetime:
        if text == "now":
            return self.now
        phrase = f"since {text}"
        terms = find_terms(phrase, recording=False)
        is_clock = [term.kind for term in terms] == ["clock"]
        offset = None if terms and not is_clock else self._offset(phrase)
        if offset and not is_clock:
            return offset
        # A time of day alone, or a date with no year, is of the recording, if there is one.
        now, cycle = self.recording[1] if self.recording and is_clock else self.now, _cycle(terms)
        if self.recording and cycle == YEAR:
            now = min(now, self.recording[1] + YEAR / 2)
        moment = (
            _whole(phrase, now, self._extent() if self.dated and is_clock else None) if _name_one_time(terms) else None
        )
        if offset and ":" in text:
            within = moment and self.recording and self.recording[0] <= moment <= self.recording[1]
            if self.strict if self.dated else within:
                raise ValueError("may be a time of day, or a place in the recording")
            return offset
        if moment is None:
            raise ValueError("is not understood as one time")
        if self.strict and (ambiguity := _ambiguity(terms)):
            raise ValueError(ambiguity)
        if not isinstance(after, datetime):
            return moment
        since = after.replace(tzinfo=after.tzinfo or now.tzinfo).astimezone(now.tzinfo)
        if is_clock:
            return _next(phrase, since)
        # On a Wednesday, "from Monday until Friday" does not end last week.
        return (cycle and moment < since and _whole(phrase, since + cycle - timedelta(days=1), None)) or moment

    def _offset(self, phrase: str) -> datetime | None:
        if not self.recording or [term.kind for term in find_terms(phrase, recording=True)] != ["offset"]:
            return None
        end = self.recording[1]
        read = read_times(phrase, end, self._extent())
        moment = None if read.rest or read.calendar else read.since
        return moment if moment and (":" not in phrase or moment <= end + timedelta(seconds=1)) else None

    def _extent(self) -> Extent | None:
        return self.recording and Extent(
            self.recording[0].timestamp(), self.recording[1].timestamp(), False, self.dated
        )


def _moment(text: str | None) -> float | datetime | None:
    with suppress(ValidationError):
        return TypeAdapter(Moment).validate_python(text)
    return None


def _whole(phrase: str, now: datetime, recording: Extent | None) -> datetime | None:
    """None unless every word was read."""
    read = read_times(phrase, now, recording)
    return None if read.rest else read.since


def _next(phrase: str, after: datetime) -> datetime:
    """The first such time of day after that, as in "from yesterday 6pm until 7pm"."""
    found = (_whole(phrase, after + timedelta(hours=hours), None) for hours in (12, 24))
    return min(moment for moment in found if moment and moment > after)


def _cycle(terms: list[Term]) -> timedelta | None:
    """How often the day recurs, if it is a weekday or a date with no year."""
    day = next((term.text for term in terms if term.kind == "day"), "")
    if re.search(r"\d", day):
        return None if re.search(r"\d{4}", day) else YEAR
    return WEEK if parserinfo().weekday(day[:3]) is not None else None


def _name_one_time(terms: list[Term]) -> bool:
    """A question's reader would pass over a second day, or take a range."""
    kinds = Counter(term.kind for term in terms)
    if any(term.lead not in ("", "at", "on", "in") for term in terms[1:]) or set(kinds.values()) != {1}:
        return False
    return set(kinds) <= set(CALENDAR) or set(kinds) in ({"ago"}, {"last"})


def _ambiguity(terms: list[Term]) -> str:
    clock = next((term for term in terms if term.kind == "clock"), None)
    has_part = any(term.kind == "part" for term in terms)
    if clock and not has_part and re.fullmatch(r"([1-9]|1[01])(:\d\d)*", clock.text):
        return "may be before noon or after it: add am or pm"
    if (has_part and not clock) or any(re.search(r"\b(few|couple)\b", term.text) for term in terms):
        return "is no exact time"
    return ""
