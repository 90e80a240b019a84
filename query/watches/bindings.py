"""Keeps the names in a watch's words bound to what they meant, through renames and merges."""

from dataclasses import replace

from framelore.config.errors import InputError
from framelore.config.labels import standard_label
from framelore.memory.store.store import Store
from framelore.memory.views.appearances import resolve
from framelore.query.grammar.terminals import Names
from framelore.query.types.conditions import Binding, Condition
from framelore.query.types.query import Subject


async def as_bound(names: Names, bound: Binding, store: Store) -> Names:
    """With the old names too. One whose subject is gone must not come to mean something else."""
    entities, taught = dict(names.entities), dict(names.taught)
    for name in bound.entities.keys() - entities.keys():
        if not (found := list((await resolve(store, bound.entities[name], brief=True)).values())):
            raise InputError(f"{name} is no longer in the memory. `framelore name` teaches the name again.")
        label = standard_label(found[0].label)
        entities[name] = Subject(noun=label, labels=[label], name=name, definite=True)
    for zone, renamed in bound.zones.items():
        if own := {
            stream: states for stream, new in renamed.items() if (states := names.taught.get(new, {}).get(stream))
        }:
            taught[zone] = {**taught.get(zone, {}), **own}
    return replace(names, entities=entities, taught=taught, zones=sorted({*names.zones, *bound.zones}))


async def bind(condition: Condition, when: str, bound: Binding, store: Store) -> Condition:
    """A name means all who have had it since the watch was made. They are told by the names that they have now."""
    entities = {}
    for subject in condition.subjects:
        if name := subject.name:
            found = (await resolve(store, [*subject.individuals, *bound.entities.get(name, ())], brief=True)).values()
            subject.individuals = entities[name] = sorted({one.id for one in found})
            subject.labels = sorted({*subject.labels, *(standard_label(one.label) for one in found)})
            called = {name if name == one.name else one.taught_name or one.name for one in found}
            subject.name = " or ".join(sorted(called)) or name
    zones = {zone: bound.zones.get(zone, {}) for zone in condition.zones}
    taught = condition.zone if condition.states else None
    condition.binding = Binding(when=when, entities=entities, zones=zones, taught=taught)
    return condition
