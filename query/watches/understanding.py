"""A watch's settings become its condition, checked against the streams and said back in words."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import get_args

from framelore.config.errors import InputError
from framelore.config.labels import standard_label
from framelore.config.names import ByName
from framelore.config.watches import WatchSettings
from framelore.memory.search.boolean_query import parse_expression
from framelore.memory.store.store import Store
from framelore.memory.views.appearances import resolve
from framelore.models.chat import NoReply
from framelore.query.grammar.length import check_length, off_loop
from framelore.query.grammar.modes import rule_of, take_modes
from framelore.query.grammar.open.visibility import abstract_among
from framelore.query.grammar.terminals import Names, read_names
from framelore.query.grammar.times.hours import read_hours
from framelore.query.grammar.unread_watches import EXAMPLES, as_written, hand_over
from framelore.query.grammar.watches import WatchReader
from framelore.query.types.conditions import Binding, Condition, Plan, SpeechKind
from framelore.query.types.context import Resources
from framelore.query.types.kinds import MOVING
from framelore.query.types.query import Subject
from framelore.query.types.sentences import tell_list
from framelore.query.watches.messages import tell_condition, tell_understanding
from framelore.query.watches.senses import obstacle
from framelore.query.watches.served.judging import can_look, one_line
from framelore.query.watches.served.planning import NO_PLAN

ANY_INCIDENT = "something appears"
VISITS = ("arrives", "passes", "leaves", "present", "moves", "stops", "lingers")
"""The conditions that say who must be in an incident."""

AskPlan = Callable[[str, Names, Sequence[str]], Awaitable[Plan | None]]


async def understand(
    watch: WatchSettings, resources: Resources, bound: Binding | None = None, ask_plan: AskPlan | None = None
) -> Condition:
    """For a watch with `when` or `exact`. Raises InputError with the reason, and what would work."""
    settings = resources.settings
    known = sorted({*await resources.store.extents(), *settings.streams})
    chosen = [settings.find_stream(text, known) or text for text in watch.streams]
    if watch.exact:
        await off_loop(parse_expression, watch.exact)
        condition = Condition(kind="exact", phrases=[watch.exact])
    else:
        check_length(watch.when or "")
        words, modes = await off_loop(take_modes, watch.when or "", resources.modes.names)
        condition = await _read(words, resources, chosen, known, bound or Binding(), ask_plan)
        condition.modes, condition.binding.when = modes, watch.when
    if outside := [name for name in condition.streams if chosen and name not in chosen]:
        raise InputError(f"The words name the stream {settings.title(outside[0])}, which is not among those chosen.")
    condition.streams = list(dict.fromkeys(condition.streams or chosen))
    things = [phrase.split()[-1] for phrase in condition.phrases if condition.kind == "shows" and not condition.served]
    if abstract := await abstract_among(things, resources):
        raise InputError(f"A picture can't settle “{abstract[0]}”. {EXAMPLES}")
    if watch.hours and condition.hours:
        raise InputError("Both the words and hours say when it may fire. Keep one of them.")
    if hours := watch.hours or condition.hours:
        condition.hours = str(read_hours(hours))
    if watch.modes and condition.modes:
        raise InputError("Both the words and modes say in which modes it may fire. Keep one of them.")
    if watch.modes:
        condition.modes = rule_of(watch.modes, resources.modes.names)
    notes = _check_streams(condition, resources, known)
    condition.understood = " ".join([tell_understanding(condition, watch, settings), *notes])
    return condition


async def _read(
    text: str, resources: Resources, chosen: list[str], known: list[str], bound: Binding, ask_plan: AskPlan | None
) -> Condition:
    names = await read_names(resources, chosen or known, frozenset(), text)
    titles = {own.title: name for name, own in resources.settings.streams.items() if own.title}
    names = await as_bound(replace(names, streams=sorted({*known, *chosen}), titles=titles), bound, resources.store)
    (found, reader), plan = await _by_grammar(text, names, resources), None
    if not found and (bound.plan or not bound.taught):
        try:
            plan = bound.plan or (ask_plan and await ask_plan(text, names, chosen))
        except NoReply as away:
            # What one frame can show needs no plan, and gets one once the model is back.
            found = await _handed_over(reader, resources, chosen, away)
        if plan:
            found = await _by_plan(plan, reader, resources, chosen or known, is_kept=bool(bound.plan))
            plan = plan if found else NO_PLAN
    if bound.taught and not (found and found.states):
        raise InputError(f"The state that it waits for is no longer taught for the zone {bound.taught}.")
    if found and found.states and not any(own[1:] for own in names.taught.get(found.zone or "", {}).values()):
        raise InputError(f"Only “{found.states[0]}” is taught for the zone {found.zone}. Teach a second state first.")
    found = await bind(found or await _handed_over(reader, resources, chosen), text, bound, resources.store)
    found.binding.plan = plan
    return found


async def _by_grammar(text: str, names: Names, resources: Resources) -> tuple[Condition | None, WatchReader]:
    (parse,) = await resources.models.parse([text])
    reader = WatchReader(parse, names)
    # A watch on speech needs no detector.
    if (found := await off_loop(reader.read, text)) and found.kind in get_args(SpeechKind):
        return found, reader
    reader = WatchReader(parse, replace(names, labels=frozenset(map(standard_label, await resources.models.labels()))))
    return await off_loop(reader.read, text), reader


async def _by_plan(
    plan: Plan, original: WatchReader, resources: Resources, streams: list[str], is_kept: bool
) -> Condition | None:
    """Only the grammar makes a condition, so a model can set up nothing that a user could not."""
    words, question = one_line(plan.words).rstrip("."), one_line(plan.question)
    if not (words or question):
        return None
    if question and plan.one_picture:
        with suppress(InputError):
            return await off_loop(hand_over, original, can_look(resources, *streams), tell_condition)
    found, reader = await _by_grammar(words or ANY_INCIDENT, original.names, resources)
    if not found:
        # Its zone or its name has gone, which the refusal of its words then tells.
        return await off_loop(hand_over, reader, False, tell_condition) if is_kept else None
    written = await off_loop(as_written, original)
    found.hours, found.streams = written.hours or found.hours, written.streams or found.streams
    if not question:
        return found
    if found.kind not in VISITS or found.together or any(MOVING.isdisjoint(one.labels) for one in found.subjects):
        return None
    if not any(can_look(resources, name) for name in streams) and not can_look(resources):
        raise InputError(f"It needs a served model with the answer role and images, to be asked “{question}”")
    found.seconds *= found.kind == "present"
    found.kind, found.question, found.phrases, found.served = "question", question, written.phrases, True
    return found


async def _handed_over(
    reader: WatchReader, resources: Resources, chosen: list[str], away: NoReply | None = None
) -> Condition:
    try:
        return await off_loop(hand_over, reader, can_look(resources, *chosen), tell_condition)
    except InputError as refusal:
        settings = resources.settings
        if away:
            raise away from None
        local = [settings.title(name) for name in chosen or settings.streams if settings.stream(name).local]
        if local and settings.served.by_key():
            raise InputError(f"{refusal} No model server is asked about {local[0]}, which is local.") from None
        raise


def _check_streams(condition: Condition, resources: Resources, known: list[str]) -> list[str]:
    """Raises InputError where the watch could fire nowhere, or not on a stream that it names. Returns remarks."""
    settings = resources.settings
    candidates = condition.streams or settings.set_up()
    hindered = {name: reason for name in candidates if (reason := obstacle(condition.on(name), settings.stream(name)))}
    by_default = obstacle(condition, settings.defaults)
    if hindered and (condition.streams or len(hindered) == len(candidates)):
        name, reason = next(iter(hindered.items()))
        raise InputError(f"On {settings.title(name)}, {reason}. Change that, or watch another stream.")
    if not candidates and by_default:
        raise InputError(f"On every stream, {by_default}.")
    notes = [f"Not on {settings.title(name)}, where {reason}." for name, reason in hindered.items()]
    if unknown := [name for name in condition.streams if name not in known]:
        notes.append(f"There is no stream {tell_list(unknown, 'or')} yet.")
    return notes


async def as_bound(names: Names, bound: Binding, store: Store) -> Names:
    """With the old names too. One whose subject is gone must not come to mean something else."""
    entities, taught = ByName(names.entities), ByName(names.taught)
    for name in [name for name in bound.entities if name not in entities]:
        if not (found := list((await resolve(store, bound.entities[name], brief=True)).values())):
            raise InputError(f"{name} is no longer in the memory. Give someone that name again.")
        label = standard_label(found[0].label)
        entities[name] = Subject(noun=label, labels=[label], name=name, definite=True)
    for zone, renamed in bound.zones.items():
        own = {stream: states for stream, new in renamed.items() if (states := names.taught.get(new, {}).get(stream))}
        if own:
            taught[zone] = {**taught.get(zone, {}), **own}
    zones, speakers = sorted({*names.zones, *bound.zones}), {**bound.entities, **names.speakers}
    return replace(names, entities=entities, taught=taught, zones=zones, speakers=speakers)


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
