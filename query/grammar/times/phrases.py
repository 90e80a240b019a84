"""Parses a question's time expression into the interval that it means.

The phrase is read as a row of terms (a day, a part of a day, a clock time, a length), each with the word that leads it.
dateutil reads the dates and clock times.
"""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

from dateutil import parser as dates
from dateutil.relativedelta import relativedelta

from framelore.memory.types.window import Extent
from framelore.query.grammar.times.terms import DAY_PARTS, Term, are_beside, find_terms

AROUND_OFFSET_SECONDS = 1.5
"""How far either side of "at 0:33" in a recording, or of "at 14:25:33", is meant."""
AROUND_MINUTE = timedelta(minutes=1)
AROUND_HOUR = timedelta(minutes=15)
"""People say "at 10" loosely."""
EDGE_SHARE, LEAST_EDGE_SECONDS = 0.1, 3.0
"""How much of a recording "the beginning" is, and "the middle" and "the end"."""
DAY = timedelta(days=1)

OPENS = {"since", "after", "from", "between", "starting"}
CLOSES = {"before", "until", "till", "by", "up to", "to", "through", "and", "-"}

Span = tuple[datetime, datetime]


@dataclass(frozen=True)
class TimePhrase:
    rest: str
    """The question without it."""
    since: datetime | None = None
    until: datetime | None = None
    moment: bool = False
    """It names an instant, not a stretch."""
    calendar: bool = False
    """It names days or clock times, which a recording's speaker may do too."""
    weekdays: tuple[int, ...] = ()
    longer_than: float | None = None
    shorter_than: float | None = None


def read_times(text: str, now: datetime, recording: Extent | None) -> TimePhrase:
    """`now` is in the user's zone. `recording` is the one that is asked about, whose times may be offsets."""
    terms, span = find_terms(text, recording=recording is not None), None
    if recording:
        start, end = (datetime.fromtimestamp(edge, now.tzinfo) for edge in (recording.start, recording.end))
        # "At 14:30" is in a recording that begins at 14:30:20.
        span = (start.replace(second=0, microsecond=0), end) if recording.dated else None
        by_clock = find_terms(text, recording=True, by_clock=True)
        length = recording.end - recording.start
        terms = by_clock if _means_clock(text, terms, _calendar(by_clock), now, span, length) else terms
    terms = [replace(term, kind="day") if _is_days_ago(term) else term for term in terms]
    rest = text
    for term in reversed(terms):
        rest = f"{rest[: term.start]} {rest[term.end :]}"
    rest = re.sub(r"\s+([?,.!])", r"\1", " ".join(rest.split())).strip(" ,")
    phrase = TimePhrase(rest)
    try:
        phrase = _read_calendar(phrase, _calendar(terms), now, span)
        for term in terms:
            phrase = _read_length(phrase, term, now, recording)
    except (ValueError, OverflowError):
        # "31 February" and "25:61" are no times, so they stay words of the question.
        return TimePhrase(text)
    return phrase


def _is_days_ago(term: Term) -> bool:
    """ "Two days ago" is a day, and not this hour of it."""
    is_exact = re.fullmatch(r"(?:(?!half|few|couple|\.).)*(day|week)s? ago", term.text)
    return bool(is_exact) and term.lead not in OPENS | CLOSES


def _calendar(terms: list[Term]) -> list[Term]:
    return [term for term in terms if term.kind in ("day", "part", "clock")]


def _means_clock(
    text: str, by_offset: list[Term], by_clock: list[Term], now: datetime, span: Span | None, length: float
) -> bool:
    """Whether "14:25" is a time of day in a recording. `span` is that of a dated one."""
    if not (clocks := [term for term in by_clock if term.kind == "clock"]):
        return False
    try:
        meant = _nearest(_ranges(by_clock, now, span) or _stretches(by_clock, now, span), span)
    except (ValueError, OverflowError):
        return False
    # What a speaker says "about Monday" is no day of ours.
    named = [term for term in _calendar(by_offset) if term.lead != "about" and not term.text.isdigit()]
    if not span:
        return any(term.start != clock.start and are_beside(text, term, clock) for term in named for clock in clocks)
    # As an offset past the end, "before 14:25" would be all of a short recording from 14:30.
    offsets = [term for term in by_offset if term.kind == "offset" and ":" in term.text]
    past_end = [term.seconds > length and not term.text.startswith("0:") for term in offsets]
    return bool(named or not _distance(meant, span) or (past_end and all(past_end)))


def _read_length(phrase: TimePhrase, term: Term, now: datetime, recording: Extent | None) -> TimePhrase:
    origin = recording and datetime.fromtimestamp(recording.start, now.tzinfo)
    match term.kind:
        case "weekdays":
            return replace(phrase, weekdays=(5, 6) if "end" in term.text else (0, 1, 2, 3, 4))
        case "longer":
            return replace(phrase, longer_than=term.seconds)
        case "shorter":
            return replace(phrase, shorter_than=term.seconds)
        case "last" if term.lead in ("before", "until"):
            return replace(phrase, until=_add(now, -term.seconds))
        case "last":
            return replace(phrase, since=_add(now, -term.seconds))
        case "ago" if term.lead not in OPENS | CLOSES and re.search("few|couple", term.text):
            return replace(phrase, since=_add(now, -2 * term.seconds))
        case "ago":
            around = max(AROUND_OFFSET_SECONDS, term.seconds * 0.1)
            return _bound(phrase, term, _add(now, -term.seconds), timedelta(seconds=around))
        case "first" if origin and term.lead in ("after", "since"):
            return replace(phrase, since=_add(origin, term.seconds))
        case "first" if origin:
            return replace(phrase, since=origin, until=_add(origin, term.seconds))
        case "offset" if origin:
            return _bound(phrase, term, _add(origin, term.seconds), timedelta(seconds=AROUND_OFFSET_SECONDS))
        case "stretch" if origin and recording:
            length = min(now.timestamp(), recording.end) - recording.start
            edge = min(length, max(EDGE_SHARE * length, LEAST_EDGE_SECONDS))
            size = length / 2 if term.text.endswith("half") else edge
            is_late = re.search("end|closing|second|last", term.text)
            place = 1 if is_late else 0.5 if re.search("middle|way", term.text) else 0
            start = place * (length - size)
            return replace(phrase, since=_add(origin, start), until=_add(origin, start + size))
    return phrase


def _add(moment: datetime, seconds: float) -> datetime:
    """In elapsed time, which differs from the wall clock's on the day that the clocks change."""
    return datetime.fromtimestamp(moment.timestamp() + seconds, moment.tzinfo)


def _bound(phrase: TimePhrase, term: Term, moment: datetime, around: timedelta) -> TimePhrase:
    if term.lead in OPENS:
        return replace(phrase, since=moment)
    if term.lead in CLOSES:
        return replace(phrase, until=moment)
    return replace(phrase, since=moment - around, until=moment + around, moment=True)


def _read_calendar(phrase: TimePhrase, terms: list[Term], now: datetime, span: Span | None) -> TimePhrase:
    if not terms:
        return phrase
    phrase, ranges = replace(phrase, calendar=True), _ranges(terms, now, span)
    start, end = _nearest(ranges or _stretches(terms, now, span), span)
    if ranges:
        return replace(phrase, since=start, until=end)
    clock = next((term for term in terms if term.kind == "clock"), None)
    others = [term for term in terms if term.kind != "clock"]
    if clock and others and clock.lead in OPENS | CLOSES and clock.lead != "since":
        # "Yesterday after 6pm" ends with yesterday.
        since, until = _nearest(_stretches(others, now, span), (start, end))
        if any(term.text.endswith("morning") for term in others):
            since = since.replace(hour=0)
        return _bound(replace(phrase, since=since, until=until), clock, start, AROUND_MINUTE)
    leading = next((term for term in terms if term.lead in OPENS | CLOSES), clock or terms[0])
    if leading.lead in CLOSES and clock and not others:
        # A night's recording is not cut at midnight.
        since = span[0] if span and span[1] - span[0] < DAY else datetime.combine(start.date(), time(), now.tzinfo)
        return replace(phrase, since=min(since, start), until=start)
    if clock and clock.text.count(":") == 2:
        return _bound(phrase, leading, start, timedelta(seconds=AROUND_OFFSET_SECONDS))
    if clock and ":" in clock.text and leading.lead in ("at", ""):
        return replace(phrase, since=start - AROUND_MINUTE / 2, until=start + 1.5 * AROUND_MINUTE, moment=True)
    if clock:
        return _bound(phrase, leading, start, AROUND_HOUR)
    if leading.lead == "from" or leading.lead not in OPENS | CLOSES:
        return replace(phrase, since=start, until=end)
    return _bound(phrase, leading, end if leading.lead in ("after", "by", "through") else start, AROUND_HOUR)


def _distance(one: Span, other: Span) -> timedelta:
    return max(timedelta(), other[0] - one[1], one[0] - other[1])


def _nearest(readings: list[Span], span: Span | None) -> Span:
    """Of those that are as near, the first."""
    return min(readings, key=lambda one: _distance(one, span)) if span else readings[0]


def _ranges(terms: list[Term], now: datetime, span: Span | None) -> list[Span]:
    """What a phrase with two ends may mean. Each end borrows what only the other says: "2 to 4pm yesterday"."""
    split = next((index for index, term in enumerate(terms) if index and term.lead in CLOSES), len(terms))
    first, second = terms[:split], terms[split:]
    if not second or not (len(first) > 1 or first[0].lead in OPENS or first[0].kind == second[0].kind):
        return []
    clocks = [term for term in terms if term.kind == "clock"]
    if all(term.kind == "clock" for term in first):
        first = first + [term for term in second if term.kind != "clock"]
        second = [term for term in second if term.kind == "clock"] or second
    if len(clocks) == 2 and _half(clocks[1]) and not _half(clocks[0]):
        guess = replace(clocks[0], text=clocks[0].text + _half(clocks[1]))
        if clocks[0].text[0].isdigit() and _clock(clocks[0]).hour <= 12 and _clock(guess) < _clock(clocks[1]):
            first = [guess if term is clocks[0] else term for term in first]
    starts = [start for start, _ in _stretches(first, now, span)]
    if any(term.kind != "clock" for term in second):
        _, end = _nearest(_stretches(second, now, span), span)
        return [(start, end if end > start else end + timedelta(weeks=1)) for start in starts]
    ranges = []
    for start in starts:
        days = (start.date(), start.date() + DAY)
        ends = (datetime.combine(day, at, now.tzinfo) for day in days for at in _readings(second[0], None))
        ranges.append((start, min(end for end in ends if end > start)))
    # "From 10:00 to 14:00" does not begin at 22:00.
    return [one for one in ranges if one[1] - one[0] <= DAY / 2 or one[0].time() == _clock(clocks[0])] or ranges


def _stretches(terms: list[Term], now: datetime, span: Span | None) -> list[Span]:
    """What the terms may mean, from the latest that has begun. A clock time is a stretch of no length."""
    day, part, clock = (next((t for t in terms if t.kind == kind), None) for kind in ("day", "part", "clock"))
    first_day, day_count = _days(day, now.date(), 182 * DAY if span else timedelta()) if day else (now.date(), 1)
    which = part.text.split()[0] if part else ""
    shifts = (0,) if day or which == "this" else (-1,) if which == "last" else (1, 0, -1) if span else (0, -1)
    midnights = [datetime.combine(first_day + shift * DAY, time(), now.tzinfo) for shift in shifts]

    def recency(start: datetime) -> tuple[bool, timedelta]:
        return start > now, abs(now - start)

    if part:
        begins, ends = (timedelta(hours=hours) for hours in DAY_PARTS[part.text.split()[-1]])
        if not clock:
            return sorted(((at + begins, at + ends) for at in midnights), key=lambda one: recency(one[0]))
        # "2:14 in the morning" is before the morning begins.
        middle = ends / 2 if part.text.endswith("morning") else (begins + ends) / 2
        hours = (datetime.combine(date.min + on * DAY, at) - datetime.min for on in (0, 1) for at in _halves(clock))
        hour = min(hours, key=lambda one: abs(one - middle))
        return [(at + hour, at + hour) for at in sorted(midnights, key=lambda at: recency(at + min(hour, begins)))]
    if not clock:
        return [(midnights[0], midnights[0] + day_count * DAY)]
    usual = [_clock(clock)] if span and re.match(r"\d\d:", clock.text) else _readings(clock, day)
    times = _halves(clock) if span else usual
    moments = [datetime.combine(midnight.date(), at, now.tzinfo) for midnight in midnights for at in times]
    return [(one, one) for one in sorted(moments, key=lambda one: (one.time() not in usual, recency(one)))]


def _days(term: Term, today: date, ahead: timedelta) -> tuple[date, int]:
    """The first day, and how many. A date with no year lies at most `ahead`."""
    if term.seconds:
        return today - timedelta(seconds=term.seconds), 1
    which, _, name = term.text.rpartition(" ")
    back = which == "last"
    if name in ("today", "yesterday", "tomorrow"):
        return today + timedelta({"today": 0, "yesterday": -1, "tomorrow": 1}[name] - ("before" in which)), 1
    if name == "week":
        return today - timedelta(today.weekday() + 7 * back), 7
    if name == "weekend":
        saturday = today - timedelta((today.weekday() - 5) % 7)
        return saturday - timedelta(7 * (back and today.weekday() >= 5)), 2
    if name == "month":
        first = today.replace(day=1) - relativedelta(months=back)
        return first, (first + relativedelta(months=1) - first).days
    weekday = dates.parserinfo().weekday(name[:3]) if which in ("", "last", "this") else None
    if weekday is not None:
        return today - timedelta((today.weekday() - weekday) % 7 or 7 * back), 1
    day = dates.parse(term.text, default=datetime.combine(today, time()), fuzzy=True).date()
    return (day - relativedelta(years=1) if day > today + ahead and not re.search(r"\d{4}", term.text) else day), 1


def _half(clock: Term) -> str:
    return next((half for half in ("am", "pm") if clock.text.endswith(half)), "")


def _clock(clock: Term) -> time:
    text = {"noon": "12pm", "midday": "12pm", "midnight": "12am"}.get(clock.text, clock.text)
    return dates.parse(f"{text}:00" if text.isdigit() else text).time()


def _halves(clock: Term) -> list[time]:
    """ "3:12" may be in the night or the afternoon; "03:12" and "3:12pm" may not."""
    at = _clock(clock)
    if _half(clock) or not clock.text[0].isdigit() or clock.text[0] == "0" or at.hour > 12:
        return [at]
    return [at, at.replace(hour=(at.hour + 12) % 24)]


def _readings(clock: Term, day: Term | None) -> list[time]:
    """The halves that are meant where nothing else tells."""
    halves = _halves(clock)
    if halves[0].hour == 12:
        return halves[:1]
    if day and day.text != "today":
        # Of a day that is over, people mean the waking hours.
        return halves[:1] if halves[0].hour >= 7 or ":" in clock.text else halves[-1:]
    return halves
