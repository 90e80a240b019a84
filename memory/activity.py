"""When nothing happened in a stream, so that its video may go first."""

from framelore.ingest.observations import KeyFrame, Sighting, Utterance
from framelore.ingest.stretches import Span, Stretches
from framelore.memory.store import Store
from framelore.memory.timeline import covered, gaps
from framelore.memory.window import Window

MARGIN_SECONDS = 10.0
"""Video this close to something that happened belongs to it. More keeps fewer events in the same bytes."""


async def idle_stretches(store: Store, stream: str, since: float, until: float) -> Stretches:
    """Only what was taken in can be called idle: anything may have happened in a gap."""
    window = Window((stream,), since - MARGIN_SECONDS, until + MARGIN_SECONDS)
    attended = [*await covered(store, window, "sight"), *await covered(store, window, "hearing")]
    busy: list[Span] = [(gap.start, gap.end) for gap in await gaps(store, window) if gap.gap in ("shed", "failed")]
    busy += [(row["start"], row["end"]) for row in await store.fields(Utterance, window, ["start", "end"])]
    busy += [(row["start"], row["start"]) for row in await store.fields(KeyFrame, window, ["start"])]
    for row in await store.fields(Sighting, window, ["start", "end", "label", "present"]):
        # Any other thing that moves makes key frames, and one that has parked is no activity.
        busy.append((row["start"], row["end"] if row["label"] == "person" else row["start"]))
        busy += [] if row["present"] else [(row["end"], row["end"])]
    around = Stretches((start - MARGIN_SECONDS, end + MARGIN_SECONDS) for start, end in busy)
    return (Stretches((part.start, part.end) for part in attended) & Stretches([(since, until)])) - around
