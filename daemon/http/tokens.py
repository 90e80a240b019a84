"""Checks a token, and throttles brute-force attempts."""

import hashlib
import hmac
import time
from collections.abc import Callable, Mapping

import structlog
from cachetools import LRUCache
from starlette.exceptions import HTTPException

from framelore.daemon.core.rate_limit import MAX_CALLERS, RateLimit
from framelore.daemon.http.roles import Role

log = structlog.get_logger()

TRIES, TRIES_SECONDS = 20, 300
"""Wrong tokens from one address. Once they are used up, the next comes in 15 s."""
TRIES_OF_ALL = 200
"""From all addresses that never had a right token, in the same time. It holds back a guesser who has many."""
UNGUESSABLE_CHARACTERS = 32
"""A token this long gains nothing from the limit, so it is always taken: nobody can lock its owner out."""


class Tokens:
    def __init__(self, tokens: Mapping[Role, str], clock: Callable[[], float] = time.monotonic) -> None:
        self._digests = {role: _digest(token) for role, token in tokens.items()}
        self._tries = RateLimit(TRIES, TRIES_SECONDS, clock)
        self._tries_of_all = RateLimit(TRIES_OF_ALL, TRIES_SECONDS, clock)
        self._repeats = RateLimit(TRIES, TRIES_SECONDS, clock)
        self._wrong: LRUCache[tuple[str, bytes], bool] = LRUCache(MAX_CALLERS)
        self._known: LRUCache[tuple[str, Role], bool] = LRUCache(MAX_CALLERS)

    def check(self, given: str, caller: str) -> Role:
        """Raises 401 for a wrong token, and 429 for any token, right or wrong, that comes too soon."""
        digest = _digest(given)
        # Digests are of one length, so the time taken tells nothing of a token's length either.
        matches = [role for role, right in self._digests.items() if hmac.compare_digest(digest, right)]
        if (caller, digest) in self._wrong:
            # A client with an old token guesses nothing, and must not use up the tries of others at its address.
            _throttle(self._repeats.wait((caller, digest)))
            self._repeats.spend((caller, digest))
            raise _wrong()
        # Only the admin's token earns this: a reader could else guess at it from any number of addresses.
        known = (caller, matches[0] if matches else "admin") in self._known
        if not (matches and len(given) >= UNGUESSABLE_CHARACTERS):
            _throttle(max(self._tries.wait(caller), 0 if known else self._tries_of_all.wait(None)))
        if matches:
            self._known[caller, matches[0]] = True
            return matches[0]
        self._wrong[caller, digest] = True
        self._tries.spend(caller)
        if not known:
            self._tries_of_all.spend(None)
        log.warning("a wrong token was tried", address=caller)
        raise _wrong()


def unauthorized(cause: str) -> HTTPException:
    return HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


def _wrong() -> HTTPException:
    return unauthorized("The token is wrong.")


def _throttle(seconds: int) -> None:
    if seconds:
        raise HTTPException(429, f"Too many wrong tokens. Try again in {seconds} s.", {"Retry-After": str(seconds)})


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
