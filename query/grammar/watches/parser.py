"""A watch's words become its condition, or are refused. No word is passed over in silence."""

from dataclasses import replace

from framelore.config.errors import InputError
from framelore.config.watches import WatchSettings
from framelore.memory.search.boolean_query import parse_expression
from framelore.memory.states.history import taught_states
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.query.grammar.length import check_length, off_loop
from framelore.query.grammar.parsed_question import Names, ParsedQuestion
from framelore.query.grammar.time_terms import find_terms
from framelore.query.grammar.watches.objects import read_seen
from framelore.query.grammar.watches.pictures import check_concrete, read_pictured
from framelore.query.grammar.watches.speech import read_said
from framelore.query.grammar.watches.states import read_taught
from framelore.query.grammar.watches.wording import (
    EXAMPLES,
    quoted,
    spell_out,
    take_streams,
    take_times,
    watch_lexicon,
    watch_speller,
    without_request,
)
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Resources
from framelore.query.types.sentences import tell_list
from framelore.query.watches.hours import read_hours
from framelore.query.watches.messages import tell_understanding
from framelore.query.watches.senses import obstacle

QUESTION_WORDS = ("how", "what", "who", "why", "which", "where")


async def understand(watch: WatchSettings, resources: Resources, now: float) -> Condition:
    """For a watch with `when` or `exact`. Raises InputError with the reason, and what would work."""
    settings = resources.settings
    known = sorted({*await resources.store.extents(), *settings.streams})
    if watch.exact:
        await off_loop(parse_expression, watch.exact)
        condition = Condition(kind="exact", phrases=[watch.exact])
    else:
        words = await off_loop(without_request, watch.when or "")
        condition = await _read(words, resources, list(watch.streams), known)
    if outside := [name for name in condition.streams if watch.streams and name not in watch.streams]:
        raise InputError(f"The words name the stream {outside[0]}, and streams leaves it out.")
    condition.streams = list(dict.fromkeys(condition.streams or watch.streams))
    if condition.kind == "silence" and not condition.seconds:
        raise InputError("Say for how long, as in “nobody speaks for 30 seconds”.")
    if condition.kind == "shows" and not condition.served:
        await check_concrete(condition.phrases, resources)
    if watch.hours and condition.hours:
        raise InputError("Both the words and hours say when it may fire. Keep one of them.")
    if hours := watch.hours or condition.hours:
        condition.hours = str(read_hours(hours))
    notes = _check_streams(condition, resources, known)
    condition.understood = " ".join([tell_understanding(condition, watch, settings.timezone), *notes])
    return condition


async def _read(text: str, resources: Resources, chosen: list[str], known: list[str]) -> Condition:
    if not any(letter.isalpha() for letter in text):
        raise InputError(EXAMPLES)
    if text.split()[0].lower() in QUESTION_WORDS:
        raise InputError(f"That is a question: give it as ask, with a schedule. Or: {EXAMPLES}")
    names = await _names(resources, chosen, known)
    # Speech comes first: its words are not to be mended, and it needs no detector.
    if condition := await _said(text, resources, names):
        return condition
    names = replace(names, labels=frozenset(await resources.models.labels()))
    speller = await off_loop(watch_speller, names.labels)
    taught: dict[str, list[str]] = {}
    for stream in chosen or known:
        for zone, states in (await taught_states(resources.store, stream)).items():
            taught[zone] = sorted({*taught.get(zone, ()), *states})
    own_words = names.words | {word for states in taught.values() for state in states for word in state.split()}
    own_words |= {word for term in await off_loop(find_terms, text, True) for word in term.text.split()}
    mended = await off_loop(speller.mend, spell_out(text), own_words)
    if mended != text and (condition := await _said(mended, resources, names)):
        return condition
    timed = await off_loop(take_times, mended)
    reading = await _reading(timed.rest, resources, names)
    streams = take_streams(reading)
    condition = await off_loop(read_taught, reading, taught)
    if not condition:
        condition = await off_loop(read_seen, reading, timed)
        telling = next(iter(reading.find("telling")), None)
        if reading.unread or not condition:
            if await off_loop(speller.language, text) != "en" and not condition and _is_foreign(reading):
                raise InputError(f"I read watches in English. The words to be heard may be in any language. {EXAMPLES}")
            can_serve = resources.served.limits("answer", streams or chosen)
            condition = await off_loop(read_pictured, reading, condition, bool(can_serve and can_serve.images))
        streams = reading.take_all("stream")
        if telling and not condition.served:
            raise InputError(f"I can't check {quoted(reading.text(telling.indexes))} here. {EXAMPLES}")
    condition.streams, condition.hours = streams, timed.hours
    condition.seconds = condition.seconds or timed.seconds
    return condition


def _is_foreign(reading: ParsedQuestion) -> bool:
    return not reading.parse.text.isascii() or len(reading.unread) > 3


async def _said(text: str, resources: Resources, names: Names) -> Condition | None:
    return await off_loop(read_said, await _reading(text, resources, names))


async def _reading(text: str, resources: Resources, names: Names) -> ParsedQuestion:
    check_length(text)
    (parse,) = await resources.models.parse([text])
    reading = await off_loop(lambda: ParsedQuestion(parse, watch_lexicon(names.labels), names))
    # A name that is both a zone's and a stream's means the zone, which is the narrower.
    zones = {cue.start for cue in reading.find("zone")}
    reading.cues = [cue for cue in reading.cues if cue.group != "stream" or cue.start not in zones]
    return reading


async def _names(resources: Resources, chosen: list[str], known: list[str]) -> Names:
    settings = resources.settings
    zones = {*settings.defaults.zones, *(zone for name in chosen or known for zone in settings.stream(name).zones)}
    entities = await resources.store.read(Entity, Window(tuple(chosen)))
    names = {one.name: one.label for one in entities if one.tracked}
    names |= {one.taught_name: one.label for one in entities if one.taught_name}
    return Names(frozenset(), sorted({*known, *chosen}), sorted(zones), names)


def _check_streams(condition: Condition, resources: Resources, known: list[str]) -> list[str]:
    """Raises InputError where the watch could fire nowhere, or not on a stream that it names. Returns remarks."""
    settings = resources.settings
    candidates = condition.streams or list(settings.streams)
    hindered = {name: reason for name in candidates if (reason := obstacle(condition, settings.stream(name)))}
    by_default = obstacle(condition, settings.defaults)
    if hindered and (condition.streams or len(hindered) == len(candidates)):
        name, reason = next(iter(hindered.items()))
        raise InputError(f"On {name}, {reason}. Change streams.{name}, or watch another stream.")
    if not candidates and by_default:
        raise InputError(f"On every stream, {by_default}. Change that under defaults.")
    notes = [f"Not on {name}, where {reason}." for name, reason in hindered.items()]
    if unknown := [name for name in condition.streams if name not in known]:
        notes.append(f"There is no stream {tell_list(unknown, 'or')} yet.")
    return notes
