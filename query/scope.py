"""Which streams and which time interval a question is about."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.memory.types.window import Extent, Window
from framelore.query.types.query import Query

OptionalTime = float | datetime | None


def asked_window(
    settings: Settings,
    extents: Mapping[str, Extent],
    clock_time: float,
    streams: Sequence[str] | None,
    since: OptionalTime,
    until: OptionalTime,
    at: OptionalTime,
) -> Window:
    """The window that a question's fields give, with its streams named and its times finite."""
    for name in streams or ():
        if name not in extents and name not in settings.streams:
            known = ", ".join(sorted({*extents, *settings.streams})) or "none yet"
            raise InputError(f"streams: there is no stream named {name[:80]!r}. The streams are: {known}.")
    names = tuple(dict.fromkeys(streams or sorted(extents)))
    own = [extents[name] for name in names if name in extents]

    def to_time(key: str, moment: float | datetime) -> float:
        if isinstance(moment, datetime):
            return settings.timestamp(moment)
        if any(extent.live for extent in own) or len({extent.start for extent in own}) != 1:
            raise InputError(
                f"{key}: a number counts seconds from the start of one recording. "
                "Name that recording in streams, or give a date and time."
            )
        return min(own[0].start + moment, max(extent.end for extent in own))

    recorded = own and not any(extent.live for extent in own)
    latest = max([extent.end for extent in own] + ([] if recorded else [clock_time]))
    as_of = latest if at is None else min(to_time("at", at), latest)
    first = None if since is None else to_time("since", since)
    last = None if until is None else to_time("until", until)
    if first is not None and last is not None and first > last:
        raise InputError("since: it is later than until.")
    end = as_of if last is None else min(last, as_of)
    start = min((extent.start for extent in own), default=end) if first is None else first
    return Window(names, min(start, end), end, as_of)


def narrow(window: Window, query: Query, extents: Mapping[str, Extent], since_given: bool) -> Window:
    """Apply the streams and times that the question's own words give. What a stream lacks of them is a gap."""
    streams = tuple(name for name in window.streams if name in query.streams) or window.streams
    own = [extents[name] for name in streams if name in extents]
    since, until = window.since, window.until
    if own and not since_given:
        since = min(extent.start for extent in own)
    if own and not query.until and not any(extent.live for extent in own):
        until = min(until, max(extent.end for extent in own))
    if query.since:
        # The time round an instant may begin before a recording does.
        since = max(since, query.since.timestamp()) if since_given or query.moment else query.since.timestamp()
    if query.until:
        until = min(until, query.until.timestamp())
    return replace(window, streams=streams, since=min(since, until), until=until)
