"""Keeps running clocks and counters out of the text on screen, and leaves in the times and dates of a sign.

A camera's time stamp is known by its form and place. Any other number must be seen to run. One that may yet do so is
held back until a second reading.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from rapidfuzz import fuzz

from framelore.ingest.types.geometry import iou
from framelore.models.skills import Box, TextLine

SAME_WORDS = 88
"""Of 100. Two readings of a line that are this alike differ only by OCR errors."""
STANDING_SECONDS, MINUTE_SECONDS = 1.1, 61.0
"""Digits that stay this long count no seconds, and no minutes."""
TICK_SECONDS = 2.5
"""A change this soon after a reading, of digits that never stood, is a tick. More mistakes slides for a counter."""
RUNNING_TICKS = 2
"""In a row. One may be a misreading, or the next slide."""
MARGIN = 0.15
"""Of the frame, at its top and bottom, where a camera draws."""
MAX_UNREAD = 8
"""Clocks that are remembered though the last reading missed them."""

TIME = re.compile(
    r"\d\d? ?[:：] ?(?P<minutes>\d\d)(?P<seconds> ?[:：.;] ?\d\d)?"
    # With dots it is a time only after a date.
    r"|\d[h时時]\d\d[m分]\d\d|(?<=\d )\d\d\.\d\d\.\d\d(?!\.?\d)"
)
CALENDAR_WORD = (
    r"(?<![a-z])(?:[ap]\.?m|utc|gmt|[tz]|(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?|(?<=\d)[hms])+(?![a-z])|星期.|[年月日时時分秒]|[上下]午"
)
STAMP = re.compile(rf"(?:{CALENDAR_WORD}|[\d\W_])+", re.IGNORECASE)
"""A run of what dates and times are written with."""


def digits(line: TextLine) -> str:
    return re.sub(r"\D", "", line.text)


def alike(a: TextLine, b: TextLine) -> bool:
    """In their letters."""
    return fuzz.ratio(*(re.sub(r"[\W\d]", "", line.text.lower()) for line in (a, b))) >= SAME_WORDS


@dataclass(frozen=True)
class _Number:
    """A line with digits, followed from one reading to the next."""

    line: TextLine
    since: float
    """When these digits were first read."""
    read_at: float
    ticks: int = 0
    runs: bool = False
    in_doubt: bool = False
    has_changed: bool = False

    @property
    def has_stood(self) -> bool:
        return self.read_at >= self.since + STANDING_SECONDS

    @property
    def is_hidden(self) -> bool:
        return self.runs or (self.in_doubt and not self.has_stood)

    @property
    def due(self) -> float:
        """When another reading would tell more."""
        tells_time = len(TIME.findall(self.line.text)) == 1
        if self.runs or self.read_at >= self.since + MINUTE_SECONDS:
            return inf
        if not self.has_stood and (tells_time or self.in_doubt or self.has_changed):
            return self.since + STANDING_SECONDS
        return self.since + MINUTE_SECONDS if tells_time else inf

    def is_at(self, line: TextLine) -> bool:
        own = self.line
        return iou(line.box, own.box) > 0.5 and (alike(line, own) or all(TIME.search(x.text) for x in (line, own)))

    def then(self, time: float, line: TextLine) -> "_Number":
        if digits(line) == digits(self.line):
            return replace(self, line=line, read_at=time, runs=self.runs and time - self.since < MINUTE_SECONDS)
        is_tick = not self.has_stood and (time - self.read_at <= TICK_SECONDS or _has_seconds(line))
        ticks = self.ticks + 1 if is_tick else 0
        runs = self.runs or ticks >= RUNNING_TICKS or _keeps_minutes(self.line, line, time - self.since)
        return _Number(line, time, time, ticks, runs, in_doubt=is_tick or _may_run(line), has_changed=True)


class ClockFilter:
    def __init__(self) -> None:
        self._numbers: list[_Number] = []
        self._unread: list[_Number] = []

    @property
    def due(self) -> float:
        """When the screen should be read again, whether or not it seems to have changed."""
        return min((number.due for number in self._numbers), default=inf)

    @property
    def places(self) -> list[Box]:
        """Where something runs."""
        return [number.line.box for number in self._numbers if number.runs]

    def see(self, time: float, lines: Sequence[TextLine]) -> None:
        """Give it every reading."""
        known, self._numbers = [*self._numbers, *self._unread], []
        for line in filter(digits, lines):
            if before := next((number for number in known if number.is_at(line)), None):
                known.remove(before)
            number = before.then(time, line) if before else _Number(line, time, time, in_doubt=_may_run(line))
            self._numbers.append(replace(number, runs=True) if _is_time_stamp(line, lines) else number)
        self._unread = [number for number in known if number.is_hidden][:MAX_UNREAD]

    def without_clocks(self, lines: Sequence[TextLine]) -> list[TextLine]:
        """Of the latest reading, or the one before."""
        known = [*self._numbers, *self._unread]
        clocks = [x for x in lines if next((one.is_hidden for one in known if digits(x) and one.is_at(x)), False)]
        # OCR often parts a clock from its date and weekday.
        for _ in range(2):
            clocks += [x for x in lines if STAMP.fullmatch(x.text) and any(_adjoins(x, one) for one in clocks)]
        kept = (replace(line, text=_beside_time(line.text)) if line in clocks else line for line in lines)
        return [line for line in kept if line.text]


def _has_seconds(line: TextLine) -> bool:
    return any(found["seconds"] or not found["minutes"] for found in TIME.finditer(line.text))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{2,}", text)


def _in_margin(box: Box) -> bool:
    return box.bottom <= MARGIN or box.top >= 1 - MARGIN


def _may_run(line: TextLine) -> bool:
    is_counter = _in_margin(line.box) and len(digits(line)) >= 3 and len(_words(line.text)) <= 1
    return is_counter or _has_seconds(line)


def _is_time_stamp(line: TextLine, lines: Sequence[TextLine]) -> bool:
    """One time and at most a date, in the margin, and not in a timetable's column."""
    if not (_in_margin(line.box) and STAMP.fullmatch(line.text) and len(TIME.findall(line.text)) == 1):
        return False
    box, reach = line.box, 4 * (line.box.bottom - line.box.top)
    column = Box(box.left, box.top - reach, box.right, box.bottom + reach)
    others = (other for other in lines if other is not line and iou(other.box, column) > 0)
    return not any(TIME.search(other.text) and STAMP.fullmatch(other.text) for other in others)


def _keeps_minutes(old: TextLine, new: TextLine, seconds: float) -> bool:
    """Whether its one time has gone on by the minute or two that passed."""
    before, after = ([found["minutes"] for found in TIME.finditer(line.text)] for line in (old, new))
    if not (len(before) == len(after) == 1 and before[0] and after[0] and seconds <= 2 * MINUTE_SECONDS):
        return False
    return 1 <= (int(after[0]) - int(before[0])) % 60 <= 1 + seconds // 60


def _adjoins(line: TextLine, clock: TextLine) -> bool:
    """Beside it, or in the margin just above or below."""
    box, height = clock.box, clock.box.bottom - clock.box.top
    down = height if _in_margin(line.box) else -height / 4
    near = Box(box.left - 1.5 * height, box.top - down, box.right + 1.5 * height, box.bottom + down)
    return bool(TIME.search(clock.text) or STAMP.fullmatch(clock.text)) and iou(line.box, near) > 0


def _beside_time(text: str) -> str:
    """What a line says apart from its time. A counter leaves nothing, and one word is only a clock's label."""
    rest = STAMP.sub(lambda run: " " if TIME.search(run[0]) else run[0], text)
    return " ".join(rest.split()) if rest != text and len(_words(rest)) > 1 else ""
