"""Which streams and which time interval a question is about."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from framelore.config.settings import Settings
from framelore.memory.types.window import Extent, Window
from framelore.query.tools.calls import OptionalTime, to_time, to_times
from framelore.query.types.query import Query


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
    names = settings.require_streams(streams or (), {*extents, *settings.streams}) or tuple(sorted(extents))
    own = [extents[name] for name in names if name in extents]
    recorded = own and not any(extent.live for extent in own)
    latest = max([extent.end for extent in own] + ([] if recorded else [clock_time]))
    asked_at, (first, last) = to_time(settings, own, "at", at), to_times(settings, own, since, until)
    as_of = latest if asked_at is None else min(asked_at, latest)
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
