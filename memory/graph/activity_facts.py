"""The nodes and edges that activity gives: what was left or taken, who was there, and unnamed motion."""

from dataclasses import replace
from typing import Literal

from framelore.ingest.types.geometry import iou
from framelore.ingest.types.observations import Activity, Sighting, record_id
from framelore.memory.graph.text_facts import GraphRecord, untracked_entity
from framelore.memory.identity.gallery import DAY_SECONDS
from framelore.memory.identity.naming import new_name
from framelore.memory.store.store import Store
from framelore.memory.types.records import Edge, Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import Appearance, identify

MOTION = "unnamed motion"
"""The one node of a stream for all that moved, since nothing tells one such thing from another."""
SAME_PLACE_IOU = 0.5
"""What is taken from where a thing was left is that thing. Lower confuses parcels that lie side by side."""
VERBS = {"left": "leave", "taken": "take"}


async def activity_facts(store: Store, window: Window) -> list[GraphRecord]:
    """As of the window's end. The node of a thing is stored here, since that uses up a name."""
    facts: list[GraphRecord] = []
    for activity in await store.read(Activity, replace(window, at=window.until)):
        if activity.kind == "moved":
            node = untracked_entity(activity.stream, MOTION, "object", activity.start, activity.end)
            edge = _edge(activity, "action", node, "move", activity.text)
            facts += [replace(node, sources=(activity.id,)), replace(edge, end=activity.end, known_at=activity.start)]
        else:
            there = await identify(store, await store.get(Sighting, activity.sightings))
            facts += _left_or_taken(activity, await _thing(store, activity), there)
    return facts


def _left_or_taken(activity: Activity, thing: Entity, there: list[Appearance]) -> list[Edge]:
    """Nobody is seen to do it. So it is put down to someone only where they are a person, and were there alone."""
    done, verb = activity.kind, VERBS[activity.kind]
    edges = [_edge(activity, "action", thing, f"be {done}", f"{thing.name} is {done}")]
    for one in there:
        if not (who := one.entity) or one.sighting.scenery:
            continue
        if len(activity.sightings) == 1 and one.sighting.label == "person":
            edge = _edge(activity, "action", who, verb, f"{who.name} {verb}s {thing.name}")
        else:
            text = f"{who.name} was there when {thing.name} was {done}"
            edge = _edge(activity, "spatial", who, f"there when {done}", text)
        # The subject's sighting comes first, by which a reader follows later merges and splits.
        key = "-".join([edge.id, *one.sighting.id.split(".")[2:]])
        edges.append(replace(edge, id=key, object=thing.id, sources=(one.sighting.id, activity.id)))
    return edges


async def _thing(store: Store, activity: Activity) -> Entity:
    async with store.revising:
        first = await _as_left(store, activity) or activity
        key = record_id(Entity, first.stream, first.start, _mark(first))
        if stored := await store.get(Entity, [key]):
            if activity.id in (thing := stored[0]).sources:
                return thing
            thing = replace(thing, end=max(thing.end, activity.end), sources=(*thing.sources, activity.id))
        else:
            label = first.name or "thing"
            node = untracked_entity(first.stream, await new_name(store, label), "object", first.start, activity.end)
            sources, pictures = tuple(dict.fromkeys([first.id, activity.id])), tuple(filter(None, [first.picture]))
            thing = replace(
                node, id=key, label=label, known_at=first.end, sources=sources, pictures=pictures, vector=first.vector
            )
        await store.put([thing])
    return thing


async def _as_left(store: Store, taken: Activity) -> Activity | None:
    """The leaving of a thing that was taken, if that is the last that happened in its place within a day."""
    if taken.kind != "taken" or not taken.path:
        return None
    window = Window((taken.stream,), taken.start - DAY_SECONDS, taken.start)
    earlier = [one for one in await store.skim(Activity, window, {"kind": VERBS}) if one.start < taken.start]
    here = [one for one in earlier if one.path and iou(one.path[0].box, taken.path[0].box) >= SAME_PLACE_IOU]
    return here[-1] if here and here[-1].kind == "left" else None


def _edge(activity: Activity, family: Literal["spatial", "action"], subject: Entity, relation: str, text: str) -> Edge:
    return Edge(
        id=record_id(Edge, activity.stream, activity.start, _mark(activity)),
        stream=activity.stream,
        start=activity.start,
        end=activity.start,
        known_at=activity.end,
        text=text,
        sources=(activity.id,),
        family=family,
        subject=subject.id,
        relation=relation,
        object=None,
        origin="track",
    )


def _mark(activity: Activity) -> str:
    return f"{activity.kind}-{activity.id.rpartition('.')[2]}"
