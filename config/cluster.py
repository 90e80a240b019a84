"""A Ray cluster that runs the embedded models."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from framelore.config.base import Section

LaneName = Literal["speech", "sight", "text", "reasoning", "slow"]


def _check_address(address: str) -> str:
    match = re.fullmatch(r"(?:[A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\]):([0-9]{1,5})", address)
    if not match or not 0 < int(match[1]) < 65536:
        raise ValueError("write it as HOST:PORT, as `ray start --head` prints it")
    return address


def _check_share(share: float) -> float:
    if 0 < share < 0.01 or (share > 1 and not share.is_integer()):
        raise ValueError("give 0, a fraction from 0.01 to 1, or a whole number")
    return share


Share = Annotated[float, Field(ge=0), AfterValidator(_check_share)]


class WorkerSettings(Section):
    """The actors of one kind."""

    count: int | None = Field(None, ge=1, le=1000)
    """By default one on each node that is large enough, and one in all for text and for reasoning."""
    cpus: Share = 0.2
    """Reserved for each. By default all five kinds fit in one CPU, so there is room for those of a node that dies."""
    gpus: Share = 0


class ClusterSettings(Section):
    address: Annotated[str, AfterValidator(_check_address)] | None = None
    """Of the head. Without one, the models run on this machine."""
    workers: dict[LaneName, WorkerSettings] = {}

    def workers_for(self, lane: LaneName) -> WorkerSettings:
        return self.workers.get(lane, WorkerSettings())
