"""After forgetting, what remains of a stream's episodes, digests and sentences is built again."""

from dataclasses import replace
from math import inf

from framelore.config.settings import Settings
from framelore.ingest.observations import Utterance
from framelore.ingest.stretches import Stretches
from framelore.memory.blanks import Blank
from framelore.memory.digests import Digests
from framelore.memory.episodes import INSTANT, Episodes
from framelore.memory.records import Episode
from framelore.memory.store import Store
from framelore.memory.window import Window
from framelore.models.calls import Models
from framelore.models.chat import Served

LONGEST_UTTERANCE_SECONDS = 60.0


async def retell(
    stream: str,
    settings: Settings,
    store: Store,
    models: Models,
    served: Served,
    blank: Blank,
    untold: Stretches,
    resumed_at: float = inf,
) -> None:
    """A stream that is running tells by itself all that follows `resumed_at`, the end of its last episode."""
    for start, end in blank.hearing:
        window = Window((stream,), start - LONGEST_UTTERANCE_SECONDS, end + LONGEST_UTTERANCE_SECONDS)
        if cut := [one for one in await store.read(Utterance, window) if one.final and one.vector is None]:
            vectors = await models.embed_sentences([one.text for one in cut])
            await store.put((replace(one, vector=v) for one, v in zip(cut, vectors, strict=True)), wait=False)
    rows = await store.fields(Episode, Window((stream,)), ["start", "end"])
    # Telling a stretch takes in the instant after it, which may be the first of an episode that stands.
    told = Stretches((row["start"] - 2 * INSTANT, row["end"]) for row in rows)
    for start, end in untold - blank.tracks - told:
        if start < resumed_at:
            await Episodes(stream, settings, store, models, served).retell(start, end)
    digests = Digests(stream, settings, store, models, served)
    for start, end in untold | blank.video:
        await digests.retell(start, end, resumed_at)
