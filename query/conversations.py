"""What was asked and answered lately, so that a question can follow on from it."""

from collections.abc import Callable

from cachetools import LRUCache, TTLCache

from framelore.memory.types.window import Window
from framelore.query.types.context import Exchange

MAX_CONVERSATIONS = 1000
IDLE_SECONDS = 1800
MAX_EXCHANGES = 4


class Conversations:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._exchanges: TTLCache[str, list[Exchange]] = TTLCache(MAX_CONVERSATIONS, IDLE_SECONDS, clock)
        self._begun: LRUCache[str, bool] = LRUCache(10 * MAX_CONVERSATIONS)

    def add(self, name: str | None, exchange: Exchange) -> None:
        if name:
            self._exchanges[name] = [*self._exchanges.get(name, ()), exchange][-MAX_EXCHANGES:]
            self._begun[name] = True

    def clear(self) -> None:
        self._exchanges.clear()

    def has_lapsed(self, name: str | None) -> bool:
        return name in self._begun and name not in self._exchanges

    def last(self, name: str | None, window: Window) -> Exchange | None:
        """Unless it was of none of these streams, or of a later time."""
        last = self._exchanges.get(name or "", [])[-1:]
        return next(
            (one for one in last if one.window.at <= window.at and {*one.window.streams} & {*window.streams}), None
        )

    def within(self, name: str | None, window: Window) -> list[Exchange]:
        """Those that tell nothing of a later time, or of other streams, which may be kept local."""
        earlier = self._exchanges.get(name or "", [])
        return [one for one in earlier if one.window.at <= window.at and {*one.window.streams} <= {*window.streams}]
