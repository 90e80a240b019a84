"""Sets of time intervals, with union, difference and intersection."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from operator import itemgetter

TimeRange = tuple[float, float]


class IntervalSet:
    """Sorted, and joined where they meet. It never changes, so any thread may read it."""

    def __init__(self, spans: Iterable[TimeRange] = ()) -> None:
        self._spans: list[TimeRange] = []
        for start, end in sorted(spans):
            if self._spans and start <= self._spans[-1][1]:
                self._spans[-1] = self._spans[-1][0], max(end, self._spans[-1][1])
            else:
                self._spans.append((start, end))

    def __iter__(self) -> Iterator[TimeRange]:
        return iter(self._spans)

    def __bool__(self) -> bool:
        return bool(self._spans)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IntervalSet) and self._spans == other._spans

    def __or__(self, other: Iterable[TimeRange]) -> "IntervalSet":
        return IntervalSet([*self, *other])

    def __sub__(self, other: "IntervalSet") -> "IntervalSet":
        return IntervalSet(part for span in self for part in other.outside(*span))

    def __and__(self, other: "IntervalSet") -> "IntervalSet":
        return self - (self - other)

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self)

    def touches(self, start: float, end: float) -> bool:
        """Whether they share time with that interval. An instant on an edge counts, but abutting doesn't."""
        return any(start == end or (first < end and start < last) for first, last in self._near(start, end))

    def holds(self, start: float, end: float) -> bool:
        """Whether all of that interval is among them."""
        return any(first <= start and end <= last for first, last in self._near(start, start))

    def outside(self, start: float, end: float) -> list[TimeRange]:
        """What is left of that interval without them."""
        if not self.touches(start, end):
            return [(start, end)]
        edges = [start, *(edge for span in self._near(start, end) for edge in span), end]
        return [(first, last) for first, last in zip(edges[::2], edges[1::2], strict=True) if first < last]

    def _near(self, start: float, end: float) -> list[TimeRange]:
        spans = self._spans
        return spans[bisect_left(spans, start, key=itemgetter(1)) : bisect_right(spans, end, key=itemgetter(0))]
