"""Formats times, numbers and lists as a person would say them."""

from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo

from num2words import num2words

from framelore.memory.types.window import Extent
from framelore.query.types.context import Scope

MAX_WORDS = 50
MAX_SUMMARY_WORDS = 120
MAX_LISTED = 6
"""More items than this make a sentence hard to take in. The rest are in `rows`."""
LARGEST_SPELT = 12
DAYS_BY_NAME = 6
IRREGULAR_PLURALS = {
    "person": "people", "man": "men", "woman": "women", "child": "children", "mouse": "mice", "knife": "knives",
    "sheep": "sheep", "skis": "skis", "scissors": "scissors", "passerby": "passers-by", "postman": "postmen",
}  # fmt: skip


def tell_time(scope: Scope, stream: str, time: float) -> str:
    asked = {name: scope.extents[name] for name in {stream, *scope.window.streams} & scope.extents.keys()}
    return format_time(asked, scope.zone, scope.window.at, stream, time)


def format_time(extents: Mapping[str, Extent], zone: tzinfo, now: float, stream: str, time: float) -> str:
    """An offset for an undated recording. Else the clock, with the day where `read_times` would take another."""
    extent, moment, today = extents.get(stream), datetime.fromtimestamp(time, zone), datetime.fromtimestamp(now, zone)
    day = f"{moment.day} {moment:%B}" + f" {moment.year}" * (moment.year < today.year)
    if extent and extent.dated:
        dates = {datetime.fromtimestamp(edge, zone).date() for edge in (extent.start, extent.end, time)}
        return f"{moment:%H:%M:%S}" + f" on {day}" * (len(dates) > 1 or len(extents) > 1)
    if extent and not extent.live:
        minutes, seconds = divmod(max(0, int(time - extent.start + 1e-3)), 60)
        return f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    days = (today.date() - moment.date()).days
    if days <= 0:
        # Late in the evening, "10:25" is taken for 22:25.
        return f"{moment:%H:%M}" + " this morning" * (10 <= moment.hour <= today.hour - 12)
    return f"{moment:%H:%M} " + (
        "yesterday" if days == 1 else f"on {moment:%A}" if days <= DAYS_BY_NAME else f"on {day}"
    )


def tell_moment(scope: Scope, stream: str, time: float) -> str:
    """The time, and the stream too where several were asked about."""
    return tell_time(scope, stream, time) + (f" on {stream}" if len(scope.window.streams) > 1 else "")


def tell_stretch(scope: Scope, stream: str, start: float, end: float) -> str:
    first, last = tell_time(scope, stream, start), tell_moment(scope, stream, end)
    if " " in first and " " not in (today := tell_time(scope, stream, end)):
        last = last.replace(today, f"{today} today", 1)
    return f"at {last}" if first == tell_time(scope, stream, end) else f"from {first} to {last}"


def tell_moments(scope: Scope, moments: Sequence[tuple[str, float]]) -> str:
    told: dict[str, None] = {}
    for stream, time in moments:
        told[tell_moment(scope, stream, time)] = None
        if len(told) > MAX_LISTED:
            return f"between {tell_moment(scope, *moments[0])} and {tell_moment(scope, *moments[-1])}"
    return f"at {tell_list(list(told))}"


def tell_duration(seconds: float) -> str:
    if seconds < 1:
        return "less than a second"
    left = round(seconds)
    parts: list[str] = []
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        amount, left = divmod(left, size)
        if amount or parts:
            parts.append(f"{amount} {unit if amount == 1 else plural(unit)}" if amount else "")
    return " ".join(parts[:2]).strip()


def tell_list(items: Sequence[str], word: str = "and") -> str:
    if len(items) > MAX_LISTED:
        items = [*items[: MAX_LISTED - 1], f"{len(items) - MAX_LISTED + 1} more"]
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def tell_count(count: int, noun: str) -> str:
    """Such as "no cars", "one person" or "14 people"."""
    number = "no" if count == 0 else num2words(count) if count <= LARGEST_SPELT else str(count)
    return f"{number} {noun if count == 1 else plural(noun)}"


def tell_times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count) or tell_count(count, "time")


def tell_ordinal(ordinal: int) -> str:
    word = num2words(abs(ordinal), to="ordinal")
    return word if ordinal > 0 else "last" if ordinal == -1 else f"{word} to last"


def plural(noun: str) -> str:
    before, space, last = noun.rpartition(" ")
    if last in IRREGULAR_PLURALS:
        return before + space + IRREGULAR_PLURALS[last]
    if last.endswith("y") and last[-2:-1] not in "aeiou":
        return noun[:-1] + "ies"
    return noun + ("es" if last.endswith(("s", "x", "ch", "sh")) else "s")


def with_article(noun: str) -> str:
    return f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"


def sentence(text: str) -> str:
    # A stable name such as person_a keeps its spelling, so that it can be typed back.
    return (text if "_" in text.split(" ")[0] else text[:1].upper() + text[1:]) + "."


def shorten(text: str, most_words: int) -> str:
    words = text.split()
    if len(words) <= most_words:
        return text
    kept = words[:most_words]
    ends = [index for index, word in enumerate(kept) if word.rstrip("\"”'").endswith((".", "!", "?"))]
    if ends and ends[-1] >= most_words // 2:
        return " ".join(kept[: ends[-1] + 1])
    return " ".join(kept).rstrip(",;:") + "…"
