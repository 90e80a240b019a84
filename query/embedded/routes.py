"""A route's right to assert, and its confidence, from how often it was right on labelled questions."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

MIN_ANSWERED = 20
"""A route with fewer is pooled with the other small ones of its source and bar, or else with all of those."""
MIN_RATE = 0.9
MIN_QUOTING_RATE = 0.8
"""A quotation claims only that this was said there."""
QUOTING = frozenset(("speech.passage", "speech.writing"))


class Tally(NamedTuple):
    right: int
    answered: int


@cache
def measured() -> dict[str, Tally]:
    sources = tomllib.loads((files(__package__) / "routes.toml").read_text(encoding="utf-8"))
    return {f"{source}.{kind}": Tally(*tally) for source, own in sources.items() for kind, tally in own.items()}


def rate_of(route: str, tallies: Mapping[str, Tally]) -> float:
    """0 for a route whose source was not measured enough."""
    kin = [own for name, own in tallies.items() if _family(name) == _family(route)]
    for pool in ([tallies.get(route, Tally(0, 0))], [own for own in kin if own.answered < MIN_ANSWERED], kin):
        if (answered := sum(tally.answered for tally in pool)) >= MIN_ANSWERED:
            return sum(tally.right for tally in pool) / answered
    return 0


def _family(route: str) -> tuple[str, bool]:
    return route.partition(".")[0], route in QUOTING


def may_assert(route: str, tallies: Mapping[str, Tally]) -> bool:
    return rate_of(route, tallies) >= (MIN_QUOTING_RATE if route in QUOTING else MIN_RATE)
