"""The intervals in which a watch's condition held, and the interface of the signals that find them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from framelore.config.streams import Polygon
from framelore.ingest.types.intervals import TimeRange
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Sighting
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import covered
from framelore.query.tools.geometry import union
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Citation, Resources
from framelore.query.watches.confirmation import Confirmer

EDGE_SECONDS = 3.0
"""What is seen this soon after watching began was there already. It is how long a track may take to be found."""
DEBOUNCE_SECONDS = 10.0
DEBOUNCE_SHARE = 0.1
"""A gap of at most so many seconds, and this share of the time to be waited, does not start the wait again."""


@dataclass(frozen=True)
class Interval:
    """A time range in which the condition was true, however briefly."""

    start: float
    end: float
    ongoing: bool = False
    """It is not known to be over at `end`."""
    may_fire: bool = True
    """Else it only keeps an occurrence open."""
    resumed: bool = False
    """It was so already when the picture came back."""
    keys: frozenset[str] = frozenset()
    """The sightings that it is made of, by which it is known again at the next check."""
    sighting: Sighting | None = field(default=None, compare=False)
    text: str = ""
    citation: Citation | None = None
    name: str | None = None
    zone: str | None = None
    subject: str | None = None
    """As a transition's."""


@dataclass(frozen=True)
class SignalReport:
    intervals: list[Interval]
    watched: list[TimeRange]
    """Where it could be told whether the condition held."""


@dataclass(eq=False)
class Signal(ABC):
    """One kind of condition on one stream. Its windows move forward and overlap."""

    condition: Condition
    stream: str
    resources: Resources
    look: Confirmer
    since: float
    """Nothing before this will fire."""

    each_fires = False
    """Each interval is an occurrence of its own, which fires at its start or never. Else those that overlap are one."""
    grace = 10.0
    """Seconds for which the condition must be seen not to hold for an occurrence to end."""
    by_clock = False
    """An occurrence ends with time, even in an outage."""
    is_last = False
    """Nothing will follow the window that is being scanned."""

    def __post_init__(self) -> None:  # noqa: B027
        """For what a kind remembers from one scan to the next."""

    @property
    def zones(self) -> Mapping[str, Polygon]:
        return self.resources.settings.stream(self.stream).zones

    @abstractmethod
    async def scan(self, window: Window) -> SignalReport: ...

    async def confirm(self, interval: Interval, moment: float) -> bool:
        """The second look, unless the scan took it."""
        return True

    async def told(self, interval: Interval) -> Interval:
        """As its alert tells it, once it is confirmed."""
        return interval

    async def watched(self, window: Window, sense: Sense = "sight") -> list[TimeRange]:
        return union((part.start, part.end) for part in await covered(self.resources.store, window, sense))


def debounced(ranges: Sequence[TimeRange], seconds: float) -> list[TimeRange]:
    return merge_within(ranges, min(DEBOUNCE_SECONDS, DEBOUNCE_SHARE * seconds))


def merge_within(ranges: Sequence[TimeRange], seconds: float) -> list[TimeRange]:
    """Joined, where they are at most so far apart."""
    joined: list[TimeRange] = []
    for start, end in union(ranges):
        if joined and start - joined[-1][1] <= seconds:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def seconds_within(ranges: Sequence[TimeRange], since: float, until: float) -> float:
    return sum(max(0, min(end, until) - max(start, since)) for start, end in ranges)


def follows_gap(moment: float, ranges: Sequence[TimeRange], window: Window) -> bool:
    return any(window.since < start and abs(moment - start) <= EDGE_SECONDS for start, _ in ranges)


def carry_over(intervals: Sequence[Interval], earlier: Sequence[Interval], edge: float) -> list[Interval]:
    """By start. An interval that began before the window's `edge` keeps the start that the last check knew.

    So the window stays short however long the wait. A track keeps it anywhere, since its newest point is provisional.
    """
    by_key = {key: interval for interval in earlier for key in interval.keys}
    found = []
    for interval in intervals:
        if interval.keys:
            known = [by_key[key] for key in interval.keys if key in by_key]
        else:
            known = [one for one in earlier if not one.keys] if interval.start <= edge else []
        slack = EDGE_SECONDS if interval.keys else 0
        same = [one for one in known if one.start < interval.start < one.end + slack * one.ongoing]
        first = min(same, key=lambda one: one.start, default=None)
        found.append(
            replace(interval, start=first.start, may_fire=first.may_fire, resumed=first.resumed) if first else interval
        )
    return sorted(found, key=lambda interval: interval.start)
