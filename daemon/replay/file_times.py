"""The time that a recording's name, or its folders, spell."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import PurePath

from anyascii import anyascii

FOLDERS_READ = 5
"""As in year/month/day/hour/camera."""
EARLIEST_BARE = datetime(2010, 1, 1, tzinfo=UTC)
"""Digits that could be an id are a time only from here until tomorrow."""

_DATE = r"(?<!\d)(?P<year>19[89]\d|20\d\d)[-_./Y年]?(?P<month>\d\d)[-_./M月]?(?P<day>\d\d)[D日]?"
_YEAR_LAST = r"(?<!\d)(?P<day>\d\d|\d(?!\d))(?P<mark>[-_.]?)(?P<month>\d\d|\d(?!\d))(?P=mark)(?P<year>20\d\d)"
_SHORT_DATE = r"(?<!\d)(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)"
_JOIN = r"(?P<join>[-_T,.@ (\[\])]{0,3}|(?: (?:[^\W\d]|[()]){1,5}){1,2} )"
_HOUR = r"(?P<hour>\d\d|\d(?!\d))"
_HALF = r"(?:[ _]?(?P<half>[AP])(?:\. ?)?M(?![a-z]))?"
_ZONE = (
    r"(?:(?P<utc>Z|[ _]?(?:UTC|GMT))(?![a-z]))?"
    r"(?P<offset> ?[-+](?:1[0-4]|0?\d)(?::?(?:00|30|45)|[-_](?:00|30|45)(?![-_]\d))?(?!\d))?"
)
_CLOCK = (
    rf"{_HOUR}(?:(?P<gap>[-_.:꞉]?)|[h时時]-?)(?P<minute>\d\d)(?:(?P=gap)|[m分]-?)(?P<second>\d\d)"
    rf"(?P<fraction>\.\d{{1,9}}|\d{{2,3}})?(?!\d)s?{_HALF}{_ZONE}"
)
_MINUTE_CLOCK = rf"{_HOUR}[-_.:h]?(?P<minute>\d\d){_HALF}{_ZONE}(?![^\W_])"
_IN_STEM = r"[^/]*$"
_SPELLINGS = [
    (re.compile(pattern + _IN_STEM, re.IGNORECASE), sure)
    for pattern, sure in (
        (_DATE + _JOIN + _CLOCK, True),
        (_YEAR_LAST + _JOIN + _CLOCK, True),
        (r"(?<![^\W_])(?P<epoch>\d{10})(?P<fraction>\.\d{1,6}|\d{3}|\d{6})?(?![^\W_])", False),
        (rf"{_SHORT_DATE}(?P<join>[-_T ]){_CLOCK}", False),
        (_DATE + _JOIN + _MINUTE_CLOCK, False),
        (rf"{_DATE}[-_ ][^\W\d_]+\d{{0,2}}[-_ ]{_CLOCK}", False),
        (rf"(?<!\d){_CLOCK}[-_ ]{_DATE}(?!\d)", False),
        (rf"{_SHORT_DATE}(?=\d{{6}}(?!\d)){_CLOCK}", False),
        # A folder for each day, or for each hour.
        (rf"{_DATE}(?:/[^/]+){{0,3}}/(?:[^/]*[_ ])??{_CLOCK}", False),
        (
            rf"{_DATE}[-_/T]?(?P<hour>\d\d)H?/(?P<camera>[^/]+/)?"
            r"(?P<minute>\d\d)(?:(?P<gap>[-_.M]?)(?P<second>\d\d))?(?!\d)",
            False,
        ),
    )
]
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = _MONTH_NAMES.split()
_MONTH = rf"(?<![^\W\d_])(?P<month>{'|'.join(f'{name}|{name[:3]}' for name in _MONTHS)})"
_OTHER_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<!\d)(?P<year>20\d\d)(?:(?P<mark>[-_.])|年)(?P<month>\d\d?)(?:(?P=mark)|月)(?P<day>\d\d?)(?!\d)",
        rf"(?<!\d)(?P<year>20\d\d)[-_. ]?{_MONTH}[-_. ]?(?P<day>\d\d?)(?!\d)(?![-_., ]+20\d\d(?!\d))",
        rf"{_MONTH}[-_. ]?(?P<day>\d\d?)[-_., ]+(?P<year>20\d\d)(?!\d)",
        rf"(?<!\d)(?P<day>\d\d?)[-_. ]?{_MONTH}[-_., ]*(?P<year>20\d\d)(?!\d)",
    )
]
"""With a month's name, or with no leading zeros."""
_END = re.compile(rf"(?:[-_~ ]+|[_ ]to[_ ])(?:{_DATE}{_JOIN})?{_CLOCK}", re.IGNORECASE)


@dataclass(frozen=True)
class NamedTime:
    readings: tuple[datetime, ...]
    """Two where the day may be the month. Without a zone, unless the name gives one."""
    sure: bool
    """False for digits that might be a counter or an id, or that give no seconds."""
    length: float | None = None
    """Seconds, where the name gives the end too."""


def named_time(path: PurePath, now: datetime) -> NamedTime | None:
    text = unicodedata.normalize("NFKC", "/".join([*path.parent.parts[-FOLDERS_READ:], _stem(path)]))
    respelled = text
    for date in _OTHER_DATES:
        respelled = date.sub(_in_digits, respelled)
    return _read(text, now) or _read(respelled, now)


def _in_digits(date: re.Match[str]) -> str:
    month = anyascii(date["month"]).lower()
    number = int(month) if month.isdecimal() else [name[:3] for name in _MONTHS].index(month[:3]) + 1
    return f"{date['year']}-{number:02}-{int(date['day']):02}"


def _read(text: str, now: datetime) -> NamedTime | None:
    for spelling, sure in _SPELLINGS:
        for match in _matches(spelling, text):
            in_folders = "/" in match[0]
            is_sure = sure or (in_folders and bool(match.groupdict().get("gap")))
            readings = [
                one for one in _readings(match) if is_sure or _is_recent(one.replace(tzinfo=one.tzinfo or UTC), now)
            ]
            if readings:
                return NamedTime(tuple(dict.fromkeys(readings)), is_sure, _length(match, readings[0]))
    return None


def _stem(path: PurePath) -> str:
    """In 08.00.12, the last part is no suffix."""
    return path.name if re.fullmatch(r"\.\d\d", path.suffix) else path.stem


def _matches(spelling: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    position = 0
    while match := spelling.search(text, position):
        yield match
        position = match.start() + 1


def _is_recent(moment: datetime, now: datetime) -> bool:
    return EARLIEST_BARE <= moment <= now + timedelta(days=1)


def _readings(match: re.Match[str]) -> Iterator[datetime]:
    parts = {key: value for key, value in match.groupdict().items() if value}
    fraction = timedelta(seconds=float("0." + parts.get("fraction", "0").lstrip(".")))
    if "epoch" in parts:
        yield datetime.fromtimestamp(int(parts["epoch"]), UTC) + fraction
        return
    year, month, day = (int(parts[key]) for key in ("year", "month", "day"))
    # Nobody writes the month first with dots.
    either = match.groupdict().get("mark") not in (None, ".")
    for date in [(month, day), (day, month)] if either else [(month, day)]:
        with suppress(ValueError):
            yield datetime(year + 2000 * (year < 100), *date, *_clock(parts), tzinfo=_zone(match, parts)) + fraction


def _clock(parts: dict[str, str]) -> tuple[int, int, int]:
    hour = int(parts["hour"])
    if half := parts.get("half"):
        hour = hour % 12 + 12 * (half.upper() == "P" or hour > 12)
    return hour, int(parts["minute"]), int(parts.get("second") or 0)


def _zone(match: re.Match[str], parts: dict[str, str]) -> tzinfo | None:
    offset = re.fullmatch(r" ?([-+])(\d\d?)[-_:]?(\d\d)?", parts.get("offset", ""))
    # After most times, -01 numbers the file.
    if offset and ("utc" in parts or (offset[3] and (offset[0][0] != "-" or parts.get("join") == "T"))):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    # Zoom, Pixel phones and Frigate name their files in UTC.
    prefixed = match.string[: match.start()].endswith(("GMT", "UTC", "PXL_"))
    return UTC if "utc" in parts or prefixed or ("camera" in parts and parts.get("gap") == ".") else None


def _length(match: re.Match[str], start: datetime) -> float | None:
    if not match.groupdict().get("second") or not (end := _END.match(match.string, match.end("second"))):
        return None
    hour, minute, second = _clock(end.groupdict())
    return ((hour - start.hour) * 3600 + (minute - start.minute) * 60 + second - start.second) % 86400 or None
