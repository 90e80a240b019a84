"""Builds memory's layers over a past stretch. Each step can be done again, so one that is cut short starts over."""

from math import inf

from framelore.config.settings import Settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import retraction
from framelore.memory.episodes.boundaries import IDLE_SECONDS
from framelore.memory.episodes.digests import Digests, period_of
from framelore.memory.episodes.episodes import INSTANT, Episodes
from framelore.memory.identity.salient import SalientEntities
from framelore.memory.incidents.accounts import Accounts
from framelore.memory.incidents.incidents import RETURN_SECONDS
from framelore.memory.scenes.captions import Captions
from framelore.memory.scenes.scenes import Scenes
from framelore.memory.states.tracker import ZonePass, training_examples
from framelore.memory.store.store import Store
from framelore.memory.types.layer import Layer
from framelore.memory.types.records import Digest, Episode
from framelore.memory.types.window import Window
from framelore.memory.views.excerpt import read_excerpt
from framelore.models.chat import Served
from framelore.models.client import Models

STEP_SECONDS = 60.0
"""A step makes a few captions, however long it is."""


async def describe_stretch(
    stream: str, settings: Settings, store: Store, models: Models, served: Served, footage: Footage, start: float,
    end: float,
) -> None:  # fmt: skip
    """Scenes, captions and taught states. These leave the time around it as it is, so the live layers run meanwhile."""
    layers: list[Layer] = [Scenes(stream, settings, store)]
    layers.append(SalientEntities(stream, settings, store, models, served, footage))
    if has_captions := "captions" in settings.stream(stream).stages:
        layers.append(Captions(stream, settings, store, models, served, footage))
    steps = [start + step * STEP_SECONDS for step in range(int((end - start) // STEP_SECONDS) + 1)]
    for layer in layers:
        for time in steps:
            await layer.advance(time)
        await layer.finish(end)
    accounts = Accounts(stream, settings, store, served, footage)
    # An incident may go on after the stretch, so this layer is not finished there.
    for time in (*steps, end + STEP_SECONDS) if has_captions else ():
        await accounts.advance(time + RETURN_SECONDS)
    if examples := await training_examples(store, settings, stream):
        async for _ in ZonePass(stream, examples, settings, store, models, footage).follow(start, end):
            pass


async def retell_stretch(
    stream: str, settings: Settings, store: Store, models: Models, served: Served, start: float, end: float, now: float
) -> None:
    """Episodes and digests. What it may have joined is cut anew. The live layer must then resume from the store."""
    near = await store.read(Episode, Window((stream,), start - IDLE_SECONDS, end + IDLE_SECONDS))
    last = await store.latest(Episode, Window((stream,)), 1)
    near += [one for one in last if not one.closed and one.start <= end and one not in near]
    start, end = min([start, *(one.start for one in near)]), max([end, *(one.end for one in near)])
    episodes = Episodes(stream, settings, store, models, served)
    if any(not one.closed for one in near):
        await store.put(map(retraction, near))
        await episodes.advance(now)
    else:
        beside = await store.fields(Episode, Window((stream,), end, end + 2 * INSTANT), ["id", "start"])
        known = {one.id for one in near}
        # Rebuilding takes in the instant after its end, which may be the first of an episode that stands.
        until = min([inf, *(row["start"] - 2 * INSTANT for row in beside if row["id"] not in known)])
        await episodes.rebuild(start, min(end, until))
        # One that began with what is no arrival after all is overwritten by none.
        moments = set((await read_excerpt(store, stream, start, end + INSTANT)).moments)
        await store.put(retraction(one) for one in near if one.start not in moments)
    hours = period_of(start, "hour", settings.timezone)[0], period_of(end, "hour", settings.timezone)[1]
    digests = await store.read(Digest, Window((stream,), *hours))
    await store.put(retraction(one) for one in digests if one.period == "hour" and hours[0] <= one.start < hours[1])
    await Digests(stream, settings, store, models, served).rebuild(start, end, now)
