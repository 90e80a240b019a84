"""Parses a question's time expression into the interval that it means.

The phrase is read as a row of terms (a day, a part of a day, a clock time, a length), each with the word that leads it.
dateutil reads the dates and clock times.
"""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

from dateutil import parser as dates
from dateutil.relativedelta import relativedelta

from framelore.query.grammar.time_terms import DAY_PARTS, Term, find_terms

AROUND_OFFSET_SECONDS = 1.5
"""How far either side of "at 0:33" in a recording is meant."""
AROUND_MINUTE = timedelta(minutes=1)
AROUND_HOUR = timedelta(minutes=15)
"""People say "at 10" loosely."""
EDGE_SHARE = 0.1
"""How much of a recording "the beginning" is."""

OPENS = {"since", "after", "from", "between", "starting"}
CLOSES = {"before", "until", "till", "by", "up to", "to", "through", "and", "-"}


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


def read_times(text: str, now: datetime, origin: datetime | None) -> TimePhrase:
    """`now` is in the user's zone. `origin` is the start of the one recording asked about, whose times are offsets."""
    terms = find_terms(text, recording=origin is not None)
    rest = text
    for term in reversed(terms):
        rest = f"{rest[: term.start]} {rest[term.end :]}"
    rest = re.sub(r"\s+([?,.!])", r"\1", " ".join(rest.split())).strip(" ,")
    phrase = TimePhrase(rest)
    try:
        phrase = _read_calendar(phrase, [term for term in terms if term.kind in ("day", "part", "clock")], now)
        for term in terms:
            phrase = _read_length(phrase, term, now, origin)
    except (ValueError, OverflowError):
        # "31 February" and "25:61" are no times, so they stay words of the question.
        return TimePhrase(text)
    return phrase


def _read_length(phrase: TimePhrase, term: Term, now: datetime, origin: datetime | None) -> TimePhrase:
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
        case "ago":
            around = max(AROUND_OFFSET_SECONDS, term.seconds * 0.1)
            return _bound(phrase, term, _add(now, -term.seconds), timedelta(seconds=around))
        case "first" if origin and term.lead in ("after", "since"):
            return replace(phrase, since=_add(origin, term.seconds))
        case "first" if origin:
            return replace(phrase, since=origin, until=_add(origin, term.seconds))
        case "offset" if origin:
            return _bound(phrase, term, _add(origin, term.seconds), timedelta(seconds=AROUND_OFFSET_SECONDS))
        case "stretch" if origin:
            length = now.timestamp() - origin.timestamp()
            shares = {"first half": (0, 0.5), "second half": (0.5, 1), "last half": (0.5, 1)}
            start, end = shares.get(term.text, (1 - EDGE_SHARE, 1) if "closing" in term.text else (0, EDGE_SHARE))
            return replace(phrase, since=_add(origin, start * length), until=_add(origin, end * length))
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


def _read_calendar(phrase: TimePhrase, terms: list[Term], now: datetime) -> TimePhrase:
    if not terms:
        return phrase
    phrase = replace(phrase, calendar=True)
    split = next((index for index, term in enumerate(terms) if index and term.lead in CLOSES), len(terms))
    first, second = terms[:split], terms[split:]
    if second and (len(first) > 1 or first[0].lead in OPENS or first[0].kind == second[0].kind):
        return _read_range(phrase, first, second, now)
    start, end = _stretch(terms, now)
    clock = next((term for term in terms if term.kind == "clock"), None)
    others = [term for term in terms if term is not clock]
    if clock and others and clock.lead in OPENS | CLOSES and clock.lead != "since":
        # "Yesterday after 6pm" ends with yesterday.
        phrase = replace(phrase, **dict(zip(("since", "until"), _stretch(others, now), strict=True)))  # type: ignore[arg-type]
        return _bound(phrase, clock, start, AROUND_MINUTE)
    leading = next((term for term in terms if term.lead in OPENS | CLOSES), clock or terms[0])
    if leading.lead in CLOSES and clock and not others:
        return replace(phrase, since=datetime.combine(start.date(), time(), now.tzinfo), until=start)
    if clock and leading.lead not in OPENS | CLOSES and ":" in clock.text and leading.lead == "at":
        return replace(phrase, since=start - AROUND_MINUTE / 2, until=start + 1.5 * AROUND_MINUTE, moment=True)
    if clock:
        return _bound(phrase, leading, start, AROUND_HOUR)
    if leading.lead == "from" or leading.lead not in OPENS | CLOSES:
        return replace(phrase, since=start, until=end)
    return _bound(phrase, leading, end if leading.lead in ("after", "by", "through") else start, AROUND_HOUR)


def _read_range(phrase: TimePhrase, first: list[Term], second: list[Term], now: datetime) -> TimePhrase:
    """Each end borrows what only the other says: "2 to 4pm yesterday"."""
    if first[0].kind == "clock" or second[0].kind == "clock":
        if all(term.kind == "clock" for term in first):
            first = first + [term for term in second if term.kind != "clock"]
        clocks = [term for term in first + second if term.kind == "clock"]
        if len(clocks) == 2 and _half(clocks[1]) and not _half(clocks[0]):
            guess = replace(clocks[0], text=clocks[0].text + _half(clocks[1]))
            if _hour(clocks[0]) <= 12 and _clock(guess) < _clock(clocks[1]):
                first = [guess if term is clocks[0] else term for term in first]
    start, _ = _stretch(first, now)
    if all(term.kind == "clock" for term in second):
        days = (start.date(), start.date() + timedelta(days=1))
        ends = (datetime.combine(day, at, now.tzinfo) for day in days for at in _readings(second[0], None))
        return replace(phrase, since=start, until=min(end for end in ends if end > start))
    _, end = _stretch(second, now)
    return replace(phrase, since=start, until=end if end > start else end + timedelta(weeks=1))


def _stretch(terms: list[Term], now: datetime) -> tuple[datetime, datetime]:
    """The latest such time that has begun. A clock time is a stretch of no length."""
    day, part, clock = (next((t for t in terms if t.kind == kind), None) for kind in ("day", "part", "clock"))
    today = now.date()
    first_day, day_count = _days(day.text, today) if day else (today, 1)
    midnights = [datetime.combine(first_day, time(), now.tzinfo)]
    if not day:
        midnights.append(midnights[0] - timedelta(days=1))
    if part:
        begins, ends = DAY_PARTS[part.text.split()[-1]]
        if part.text.startswith("last"):
            midnights = midnights[-1:]
        stretches = [(at + timedelta(hours=begins), at + timedelta(hours=ends)) for at in midnights]
        if part.text.startswith("this"):
            stretches = stretches[:1]
        start, end = next((stretch for stretch in stretches if stretch[0] <= now), stretches[-1])
        if not clock:
            return start, end
        days = (start.date(), end.date())
        moments = [datetime.combine(on, at, now.tzinfo) for on in days for at in _readings(clock, None)]
        moment = min(moments, key=lambda moment: abs(moment - (start + (end - start) / 2)))
        return moment, moment
    if not clock:
        return midnights[0], midnights[0] + timedelta(days=day_count)
    readings = _readings(clock, day)
    moments = [datetime.combine(midnight.date(), at, now.tzinfo) for midnight in midnights for at in readings]
    moment = max((moment for moment in moments if moment <= now), default=min(moments))
    return moment, moment


def _days(text: str, today: date) -> tuple[date, int]:
    """The first day, and how many."""
    which, _, name = text.rpartition(" ")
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
    day = dates.parse(text, default=datetime.combine(today, time()), fuzzy=True).date()
    return (day - relativedelta(years=1) if day > today and not re.search(r"\d{4}", text) else day), 1


def _half(clock: Term) -> str:
    return next((half for half in ("am", "pm") if clock.text.endswith(half)), "")


def _hour(clock: Term) -> int:
    return _clock(clock).hour


def _clock(clock: Term) -> time:
    text = {"noon": "12pm", "midday": "12pm", "midnight": "12am"}.get(clock.text, clock.text)
    return dates.parse(f"{text}:00" if text.isdigit() else text).time()


def _readings(clock: Term, day: Term | None) -> list[time]:
    """ "3:12" may be in the night or the afternoon; "03:12" and "3:12pm" may not."""
    at = _clock(clock)
    if _half(clock) or not clock.text[0].isdigit() or clock.text[0] == "0" or at.hour >= 12:
        return [at]
    later = at.replace(hour=at.hour + 12)
    if day and day.text != "today":
        # Of a day that is over, people mean the waking hours.
        return [at if at.hour >= 7 or ":" in clock.text else later]
    return [at, later]
