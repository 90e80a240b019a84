"""Formats times, numbers and lists as a person would say them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, tzinfo

from num2words import num2words

from framelore.memory.types.english import plural as plural
from framelore.memory.types.english import tell_all as tell_all
from framelore.memory.types.english import tell_count as tell_count
from framelore.memory.types.english import tell_number as tell_number
from framelore.memory.types.english import with_article as with_article
from framelore.memory.types.window import Extent

MAX_WORDS = 50
MAX_SUMMARY_WORDS = 120
GAP_REASONS = {
    "offline": "the stream was offline",
    "paused": "the stream was paused",
    "shed": "the machine could not keep up",
    "failed": "it could not be analysed",
    "other_track": "another sound track was not listened to",
    "subtitles_only": "there were only subtitles",
    "expired": "it has expired",
    "forgotten": "it was forgotten",
    "waiting": "it is yet to be analysed",
}
MAX_LISTED = 6
"""More items than this make a sentence hard to take in. The rest are in `rows`."""
DAYS_BY_NAME = 6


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
    return tell_all(items, word)


def tell_kinds(labels: Iterable[str]) -> str:
    """Such as "two cars and one person"."""
    return tell_list([tell_count(count, label) for label, count in Counter(labels).most_common()])


def tell_times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count) or tell_count(count, "time")


def tell_ordinal(ordinal: int) -> str:
    word = num2words(abs(ordinal), to="ordinal")
    return word if ordinal > 0 else "last" if ordinal == -1 else f"{word} to last"


def sentence(text: str) -> str:
    # A stable name such as person_a keeps its spelling, so that it can be typed back.
    begun = text if "_" in text.split(" ")[0] else text[:1].upper() + text[1:]
    return begun if text.endswith((".”", "?”", "!”")) else f"{begun}."


def shorten(text: str, most_words: int) -> str:
    words = text.split()
    if len(words) <= most_words:
        return text
    kept = words[:most_words]
    ends = [index for index, word in enumerate(kept) if word.rstrip("\"”'").endswith((".", "!", "?"))]
    if ends and ends[-1] >= most_words // 2:
        return " ".join(kept[: ends[-1] + 1])
    return " ".join(kept).rstrip(",;:") + "…"


def with_note(text: str, note: str) -> str:
    """A long answer is cut at its end, which would take the note."""
    return f"{shorten(text, MAX_WORDS - len(note.split()))} {note}"


def tell_gap(reason: str | None) -> str:
    """Why a time was not watched."""
    return GAP_REASONS.get(reason or "", "it was not watched")
