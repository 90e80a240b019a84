"""How often a caller may do something."""

import ipaddress
import time
from collections.abc import Callable, Hashable
from math import ceil

from cachetools import LRUCache
from starlette.types import Scope

MAX_CALLERS = 4096
"""Beyond these, the one that was quiet for longest is forgotten."""


class RateLimit:
    """Each caller has `most` turns, which come back evenly over `seconds`."""

    def __init__(self, most: int, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._each = seconds / most
        self._ahead = seconds - self._each
        self._clock = clock
        self._full_at: LRUCache[Hashable, float] = LRUCache(MAX_CALLERS)

    def wait(self, caller: Hashable) -> int:
        """Seconds until its next turn."""
        if caller not in self._full_at:
            return 0
        return max(0, ceil(round(self._full_at[caller] - self._clock() - self._ahead, 3)))

    def spend(self, caller: Hashable) -> None:
        now = self._clock()
        self._full_at[caller] = max(self._full_at.get(caller, now), now) + self._each


def caller_of(scope: Scope) -> str:
    """Its address. One IPv6 customer has a whole /64."""
    try:
        address = ipaddress.ip_address((scope.get("client") or [""])[0])
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
