"""Rate limits for each caller."""

import ipaddress
import time
from collections.abc import Callable, Hashable
from math import ceil

from cachetools import LRUCache
from starlette.types import Scope

MAX_CALLERS = 4096
"""Beyond these, the least recently seen is evicted."""


class RateLimit:
    """A token bucket for each caller: `most` tokens, refilled evenly over `seconds`."""

    def __init__(self, most: int, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._interval = seconds / most
        self._burst = seconds - self._interval
        self._clock = clock
        self._full_at: LRUCache[Hashable, float] = LRUCache(MAX_CALLERS)

    def wait(self, caller: Hashable) -> int:
        """Seconds until its next token."""
        if caller not in self._full_at:
            return 0
        return max(0, ceil(round(self._full_at[caller] - self._clock() - self._burst, 3)))

    def spend(self, caller: Hashable) -> None:
        now = self._clock()
        self._full_at[caller] = max(self._full_at.get(caller, now), now) + self._interval


def caller_of(scope: Scope) -> str:
    """Its address. One IPv6 customer has a whole /64."""
    try:
        address = ipaddress.ip_address((scope.get("client") or [""])[0])
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
