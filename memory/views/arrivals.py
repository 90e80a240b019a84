"""The arrival with which an episode really opens. A camera's may begin with minutes of an empty view."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from framelore.ingest.types.observations import Utterance
from framelore.memory.store.store import Store
from framelore.memory.types.records import Episode
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import light_appearances


async def opening_arrivals(store: Store, episodes: Sequence[Episode], at: float) -> dict[str, float]:
    """By episode, when its first visitor came. One in which someone spoke before that is left out."""
    if not (visited := [one for one in episodes if one.arrivals]):
        return {}
    streams = tuple({one.stream for one in visited})
    window = Window(streams, min(one.start for one in visited), max(one.end for one in visited), at)
    beginnings: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    for seen in await light_appearances(store, window):
        if not seen.sighting.scenery:
            beginnings[seen.sighting.stream].append((seen.sighting.onset, True))
    for said in await store.fields(Utterance, window, ["stream", "start"]):
        beginnings[said["stream"]].append((said["start"], False))
    for own in beginnings.values():
        own.sort()
    found = {}
    for episode in visited:
        own = beginnings[episode.stream]
        first = bisect_left(own, (episode.start, False))
        if first < len(own) and own[first][1] and own[first][0] < episode.end:
            found[episode.id] = own[first][0]
    return found
