"""The hours of the week in which a watch may fire."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from framelore.config.errors import InputError
from framelore.query.grammar.times.terms import DAY_PARTS

DAY = 24 * 60
"""Minutes."""
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
EVERY_DAY = frozenset(range(7))
DAY_SETS = {"weekday": range(5), "workday": range(5), "weekend": range(5, 7), "daily": range(7), "everyday": range(7)}
NAMED_TIMES = {"noon": "12pm", "midday": "12pm", "midnight": "12am"}
RANGE_WORDS = ("-", "–", "—", "to", "until", "till", "through", "thru")
IDLE_WORDS = (",", ";", "&", "and", "on", "at", "in", "the", "from", "between", "during", "every", "day", "all", "only")
_PIECE = re.compile(r"\d+(?:[:.h]\d\d)?(?: ?[ap]\.?m\b\.?|h\b)?|[^\W\d]+|\S")
_CLOCK = re.compile(r"(\d\d?)[:.h]?(\d\d)? ?(?:([ap])\.?m\.?|h)?")
_HELP = 'Write them like "22:00-06:00", "9am-5pm" or "mon-fri 9-17, sat 10-14".'


@dataclass(frozen=True)
class Shift:
    days: frozenset[int]
    """On which it begins. Monday is 0."""
    start: int
    end: int
    """Minutes from that day's midnight, so past DAY where it ends on the next."""

    def __str__(self) -> str:
        clock = f"{self.start // 60:02}:{self.start % 60:02}-{self.end % DAY // 60:02}:{self.end % 60:02}"
        names, days = [WEEKDAYS[day][:3] for day in sorted(self.days)], sorted(self.days)
        in_a_row = len(days) > 1 and days[-1] - days[0] == len(days) - 1
        named = f"{names[0]}-{names[-1]}" if in_a_row else ",".join(names)
        return clock if self.days == EVERY_DAY else f"{named} {clock}"


@dataclass(frozen=True)
class Hours:
    shifts: tuple[Shift, ...]

    def __str__(self) -> str:
        return ", ".join(map(str, self.shifts))

    def opening(self, moment: float, zone: ZoneInfo) -> float:
        """That moment if it is within the hours, or else when they next begin."""
        today = datetime.combine(datetime.fromtimestamp(moment, zone).date(), time(), zone)
        midnights = [today + timedelta(days=days) for days in range(-1, 8)]
        return min(
            max(moment, (midnight + timedelta(minutes=shift.start)).timestamp())
            for midnight in midnights
            for shift in self.shifts
            if midnight.weekday() in shift.days and (midnight + timedelta(minutes=shift.end)).timestamp() > moment
        )


def read_hours(text: str) -> Hours:
    try:
        parts = list(_parts(_pieces(text)))
    except ValueError as error:
        raise InputError(f"hours: {error}. {_HELP}") from None
    if not parts:
        raise InputError(f"hours: {text[:40]!r} names no time. {_HELP}")
    # Days go with the times after them or, where the text begins with a time, with those before them.
    groups: list[tuple[set[int], list[tuple[int, int]]]] = []
    leader = type(parts[0])
    for before, part in zip([None, *parts], parts, strict=False):
        if isinstance(part, leader) and not isinstance(before, leader):
            groups.append((set(), []))
        if isinstance(part, frozenset):
            groups[-1][0].update(part)
        else:
            groups[-1][1].append(part)
    return Hours(
        tuple(Shift(frozenset(days) or EVERY_DAY, *span) for days, spans in groups for span in spans or [(0, DAY)])
    )


def read_daily_time(text: str) -> tuple[int, set[int]]:
    """Minutes from midnight, and the days that are named. Raises ValueError."""
    clocks = [piece for piece in _pieces(text) if piece[0].isdigit()]
    days = list(_parts([piece for piece in _pieces(text) if piece not in clocks]))
    if len(clocks) != 1 or any(isinstance(part, tuple) for part in days):
        raise ValueError("it needs one time of day")
    return _minutes(clocks[0])[0], {day for part in days for day in part}


def _pieces(text: str) -> list[str]:
    return [NAMED_TIMES.get(piece, piece) for piece in _PIECE.findall(text.lower())]


def _parts(pieces: list[str]) -> Iterator[frozenset[int] | tuple[int, int]]:
    while pieces:
        piece = pieces.pop(0)
        joint, other = (*pieces, "", "")[:2]
        if piece[0].isdigit():
            if joint not in (*RANGE_WORDS, "and") or not other:
                raise ValueError(f"{piece[:20]!r} needs a time at which to end")
            del pieces[:2]
            yield _span(piece, other)
        elif (first := _weekday(piece)) is not None:
            last = _weekday(other) if joint in RANGE_WORDS else None
            if last is not None:
                del pieces[:2]
            yield frozenset((first + step) % 7 for step in range(1 if last is None else (last - first) % 7 + 1))
        elif days := DAY_SETS.get(piece.removesuffix("s")):
            yield frozenset(days)
        elif part := DAY_PARTS.get(piece.removesuffix("s")):
            yield 60 * part[0], 60 * part[1]
        elif piece not in IDLE_WORDS:
            raise ValueError(f"{piece[:20]!r} is no day or time")


def _weekday(word: str) -> int | None:
    stem = word.removesuffix("s")
    return next((day for day, name in enumerate(WEEKDAYS) if len(stem) >= 3 and name.startswith(stem)), None)


def _span(first: str, last: str) -> tuple[int, int]:
    (start, start_half), (end, end_half) = _minutes(first), _minutes(last)
    if end_half and not start_half and not first.startswith("0") and start < DAY // 2:
        # "9-5pm" and "1-5pm" take the shorter of their two readings.
        start = min(start, start + DAY // 2, key=lambda start: (end - start - 1) % DAY)
    elif not end_half and last.isdigit() and last[0] != "0" and end < start <= DAY // 2:
        # "9-5" is a working day.
        end += DAY // 2
    if start == end and start:
        raise ValueError(f"{first}-{last} begins when it ends")
    start %= DAY
    return start, end if end > start else end + DAY


def _minutes(text: str) -> tuple[int, bool]:
    """From midnight, and whether am or pm was given."""
    match = _CLOCK.fullmatch(text)
    hour, minute, half = (int(match[1]), int(match[2] or 0), match[3]) if match else (0, 60, None)
    if minute > 59 or 60 * hour + minute > DAY or (half and not 1 <= hour <= 12):
        raise ValueError(f"{text[:20]!r} is no time of day")
    return 60 * (hour % 12 + 12 * (half == "p") if half else hour) + minute, bool(half)
