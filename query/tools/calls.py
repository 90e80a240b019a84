"""What every tool takes and gives: a window and a page; items to cite, and what was not watched."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidatorFunctionWrapHandler, WrapValidator

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.ingest.types.observations import Coverage, Record
from framelore.memory.types.window import Extent
from framelore.models.skills import Image
from framelore.query.types.context import Citation, Scope
from framelore.query.types.messages import Moment, ShortText

OFFSET = re.compile(r"\d{1,4}(:\d\d){1,2}(\.\d+)?", re.ASCII)
MAX_LIMIT = 100

T = TypeVar("T")
OptionalTime = float | datetime | None


class Offset(float):
    """Seconds that were written as 12:05.5, which looks like a clock time."""


def _read_offset(given: object, otherwise: ValidatorFunctionWrapHandler) -> object:
    if isinstance(given, str) and OFFSET.fullmatch(given):
        return Offset(sum(float(part) * 60**place for place, part in enumerate(reversed(given.split(":")))))
    return otherwise(given)


Time = Annotated[Moment, WrapValidator(_read_offset)]
"""A date and time or, in a recording, an offset: seconds, or 12:05.5."""


class Arguments(BaseModel):
    """A subclass's docstring is what a model reads of its tool."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    streams: Annotated[list[ShortText], Field(max_length=1000)] = []
    since: Time | None = None
    until: Time | None = None


class Paged(Arguments):
    limit: int = Field(20, ge=1, le=MAX_LIMIT)
    cursor: int = Field(0, ge=0)
    newest_first: bool = False

    def page(self, found: Sequence[T]) -> Sequence[T]:
        return (found[::-1] if self.newest_first else found)[self.cursor : self.cursor + self.limit]


class Instant(NamedTuple):
    """A time within a result. Whoever shows the result spells it."""

    stream: str
    time: float


@dataclass(frozen=True)
class Item:
    id: str
    citation: Citation
    facts: dict[str, Any] = field(default_factory=dict)
    image: Image | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, record: Record, kind: str, **facts: Any) -> "Item":
        picture = getattr(record, "picture", None) or None
        return cls(record.id, Citation(record.stream, record.start, record.end, kind, record.text, picture), facts)


@dataclass(frozen=True)
class ToolResult:
    items: Sequence[Item] = ()
    total: int | None = None
    """On all pages."""
    summary: dict[str, Any] = field(default_factory=dict)
    """Of all pages."""
    per_picture: int = 1
    """How many of the items' images go on one sheet."""
    next: int | None = None
    unwatched: Sequence[Coverage] = ()


def narrowed(scope: Scope, arguments: Arguments) -> Scope:
    """The part of the scope that the arguments name."""
    window = scope.window
    asked = [scope.settings.find_stream(text, window.streams) or text for text in arguments.streams]
    for name in asked:
        if name not in window.streams:
            raise InputError(f"streams: {name[:80]!r} is not one of {', '.join(window.streams) or 'none'}.")
    streams = tuple(dict.fromkeys(asked)) or window.streams
    own = [scope.extents[name] for name in streams if name in scope.extents]
    first, last = to_times(scope.settings, own, arguments.since, arguments.until)
    since, until = window.since, window.until
    if own and not scope.bounded:
        since = min(extent.start for extent in own)
    if own and last is None and not any(extent.live for extent in own):
        until = min(until, max(extent.end for extent in own))
    if first is not None:
        since = max(since, first) if scope.bounded else first
    until = max(min(until, until if last is None else last), window.since if scope.bounded else -float("inf"))
    window = replace(window, streams=streams, since=min(since, until), until=until)
    return replace(scope, window=window, bounded=scope.bounded or first is not None)


def to_times(
    settings: Settings, own: Sequence[Extent], since: OptionalTime, until: OptionalTime
) -> tuple[float | None, float | None]:
    first, last = to_time(settings, own, "since", since), to_time(settings, own, "until", until)
    if first is not None and last is not None and first > last:
        raise InputError("since: it is later than until.")
    return first, last


def to_time(settings: Settings, own: Sequence[Extent], key: str, moment: OptionalTime) -> float | None:
    """`own` are the streams that are asked about."""
    if moment is None or isinstance(moment, datetime):
        return None if moment is None else settings.timestamp(moment)
    if isinstance(moment, Offset) and (clocked := [one for one in own if one.live or one.dated]):
        example = f"{datetime.fromtimestamp(clocked[0].end, settings.timezone):%Y-%m-%dT%H:%M:%S}"
        raise InputError(f"{key}: this stream goes by the clock. Give the date as well, as in {example}.")
    if any(extent.live for extent in own) or len({extent.start for extent in own}) != 1:
        raise InputError(
            f"{key}: a number counts seconds from the start of one recording. "
            "Name that recording in streams, or give a date and time."
        )
    return min(own[0].start + moment, max(extent.end for extent in own))
