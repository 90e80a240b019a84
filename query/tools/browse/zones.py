"""A stream's taught zones: their examples, and the state that each is in."""

from datetime import UTC, datetime

from pydantic import BaseModel

from framelore.memory.states.examples import ExampleEditor
from framelore.memory.states.history import UNKNOWN, ZoneExample, current_states, examples_by_zone
from framelore.memory.types.window import Extent
from framelore.query.types.context import Resources
from framelore.query.types.references import FrameRef, Linker


class Example(BaseModel):
    id: str
    time: datetime
    offset: float
    frame: str


class TaughtZone(BaseModel):
    stream: str
    zone: str
    states: dict[str, list[Example]]
    state: str
    """Now, or at a recording's end."""
    since: datetime | None
    filling: bool
    """The stored past is still being judged by the latest examples."""
    problem: str | None
    """Why the zone is not tracked."""


async def read_zones(
    resources: Resources, teacher: ExampleEditor, stream: str, extent: Extent, now: float
) -> list[TaughtZone]:
    current = await current_states(resources.store, stream, max(now, extent.end) if extent.live else extent.end)
    zones = resources.settings.stream(stream).zones
    return [
        TaughtZone(
            stream=stream,
            zone=zone,
            states=_by_state(examples, extent, resources.link_to),
            state=current[zone].state if zone in current else UNKNOWN,
            since=datetime.fromtimestamp(current[zone].start, UTC) if zone in current else None,
            filling=teacher.is_filling(stream, zone),
            problem=_problem(examples, zone in zones),
        )
        for zone, examples in sorted((await examples_by_zone(resources.store, stream)).items())
    ]


def _by_state(examples: list[ZoneExample], extent: Extent, link_to: Linker) -> dict[str, list[Example]]:
    states: dict[str, list[Example]] = {}
    for one in examples:
        time, offset = datetime.fromtimestamp(one.start, UTC), round(one.start - extent.start, 3)
        states.setdefault(one.state, []).append(
            Example(id=one.id, time=time, offset=offset, frame=link_to(FrameRef(one.picture)))
        )
    return states


def _problem(examples: list[ZoneExample], drawn: bool) -> str | None:
    first = examples[0]
    if not drawn:
        return f"There is no longer a zone {first.zone}."
    if all(one.state == first.state for one in examples):
        return f"Only {first.state!r} is taught. Teach a second state, and {first.zone} will be tracked."
    return None
