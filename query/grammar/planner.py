"""A question's text becomes its plans: one, or one for each question that it joins."""

import asyncio
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import pyarrow.compute as pc

from framelore.config.labels import standard_label
from framelore.memory.states.history import taught_states
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Extent, Window
from framelore.models.chat import Usage
from framelore.models.skills import Parse
from framelore.query.admission import PLANNING, Ticket
from framelore.query.agent.planning_served import served_plan
from framelore.query.grammar.answer_types import ORDER_WORDS
from framelore.query.grammar.follow_ups import complete, conversations, is_question, split_clauses, split_ignored
from framelore.query.grammar.intents import Intents
from framelore.query.grammar.length import TooLong, check_length, off_loop
from framelore.query.grammar.lexicon import Lexicon, Meaning, listed_meanings
from framelore.query.grammar.parsed_question import Names, ParsedQuestion
from framelore.query.grammar.planning import make_plan
from framelore.query.grammar.spelling import Speller, drop_preamble
from framelore.query.grammar.state_reading import Taught, state_plan, with_whole_days, words_of
from framelore.query.grammar.subjects import find_subjects
from framelore.query.grammar.times import TimePhrase, read_times
from framelore.query.old.compute import is_measurable
from framelore.query.types.context import Resources
from framelore.query.types.messages import Question
from framelore.query.types.plan import Plan

REFERRING = re.compile(r"\b(?:it|its|he|him|his|she|her|they|them|their|that|one)\b", re.IGNORECASE)
NAMING_GROUPS = ("kind", "narrower", "name", "stream", "zone", "place")


@dataclass(frozen=True)
class Planned:
    plan: Plan
    parse: Parse


@dataclass(frozen=True)
class _Language:
    labels: frozenset[str]
    lexicon: Lexicon
    speller: Speller


@dataclass(frozen=True)
class _Occasion:
    """What a question's words are read against."""

    language: _Language
    names: Names
    now: datetime
    origin: Extent | None
    live: bool
    watching: bool
    taught: Taught


class Planner:
    def __init__(self, resources: Resources, clock: Callable[[], float]) -> None:
        self._resources = resources
        self._intents = Intents(resources.models, resources.settings.models)
        self._conversations = conversations(clock)
        self._language: _Language | None = None
        self._loading = asyncio.Lock()

    async def warm_up(self) -> None:
        """Load what the first question would wait for. No model server is asked."""
        question = Question(question="Was anyone there today?")
        occasion = await self._occasion(question, Window((), 0, 0, 0), {})
        await asyncio.to_thread(occasion.language.speller.language, question.question)
        await self._parse(question.question)
        await self._intents.nearest(question.question, ())

    async def plan(
        self, question: Question, window: Window, extents: Mapping[str, Extent], usage: Usage, ticket: Ticket
    ) -> list[Planned]:
        check_length(question.question, "The question is")
        check_length(" ".join(question.options or ()), "Together, the options are")
        await ticket.acquire(PLANNING)
        occasion = await self._occasion(question, window, extents)
        earlier = self._conversations.get(question.conversation) if question.conversation else None
        planned = await self._embedded(question, occasion, earlier)
        ticket.release()
        if len(planned) == 1:
            asked = (question, planned[0].plan, earlier, occasion.names, occasion.now)
            if plan := await served_plan(self._resources.served, *asked, usage):
                with suppress(TooLong):
                    planned = [Planned(plan, await self._parse(plan.text))]
        if question.conversation:
            self._conversations[question.conversation] = planned[-1].plan
        return planned

    async def _embedded(self, question: Question, occasion: _Occasion, earlier: Plan | None) -> list[Planned]:
        speller = occasion.language.speller
        language = await off_loop(speller.language, question.question)
        # The user's own names for zones and states may be of any language.
        if language != "en" and not await off_loop(_about_a_state, question.question, occasion, earlier):
            plan = Plan(text=question.question, want="open", language=language, unchecked=question.question.split())
            return [Planned(plan, await self._parse(plan.text))]
        states = {word for own in occasion.taught.values() for state in own for word in words_of(state)}
        text = await off_loop(speller.mend, question.question, occasion.names.words | states)
        whole = await off_loop(drop_preamble, await self._without_heading(text, occasion))
        text, ignored = await off_loop(split_ignored, whole)
        ignore = await self._labels_in(ignored, occasion)
        if not ignore or ignored.endswith(" else"):
            text, ignore = whole, []
        if question.options and (contest := await self._contest(text, question.options, occasion)):
            return [contest]
        clauses = [text] if question.options else split_clauses(text)
        planned: list[Planned] = []
        if len(clauses) > 1 and not is_question(clauses[0]):
            premise = (await self._clause(clauses[0], occasion, None)).plan
            if premise.subject and premise.subject.labels and not premise.unchecked and premise.event == "leave":
                # "The cat went out at 10, is she back" asks about the time since then.
                earlier = premise.model_copy(update={"since": premise.until, "until": None})
                planned = [await self._clause(clauses[1], occasion, earlier)]
                if earlier.since and planned[0].plan.event == "return":
                    planned[0].plan.event, planned[0].plan.now = "arrive", False
                clauses = clauses[2:]
            else:
                clauses = [text]
        for clause in clauses:
            planned.append(await self._clause(clause, occasion, planned[-1].plan if planned else earlier))
        for one in planned:
            one.plan.ignore = ignore
        return planned

    async def _without_heading(self, text: str, occasion: _Occasion) -> str:
        """ "Safety audit: did anyone come" has a heading. In "red car: when did it pass", that is the subject."""
        heading, _, rest = text.partition(": ")
        if not is_question(rest) or REFERRING.search(rest):
            return text
        if (await off_loop(read_times, heading, occasion.now, occasion.origin)).rest != heading:
            return f"{heading}, {rest}"
        cues = (await self._read(heading, occasion)).cues
        return text if any(cue.group in NAMING_GROUPS for cue in cues) else rest

    async def _contest(self, text: str, options: list[str], occasion: _Occasion) -> Planned | None:
        """Where the options are tracked things, "who came first" is "who came first, this one or that one"."""
        if ORDER_WORDS.isdisjoint(re.findall(r"\w+", text.lower())):
            return None
        asked = re.sub(r"^(?:who|(?:which|what)(?: of (?:these|them|the two))?(?: one)?)\b", "which", text, flags=re.I)
        try:
            planned = await self._clause(f"{asked.rstrip('?. ')}, {' or '.join(options)}", occasion, None)
        except TooLong:
            return None
        plan = planned.plan
        plan.alternatives = options
        return planned if plan.want == "order" and len(plan.subjects) == len(options) and is_measurable(plan) else None

    async def _clause(self, text: str, occasion: _Occasion, earlier: Plan | None) -> Planned:
        if about_state := await off_loop(_about_a_state, text, occasion, earlier):
            return Planned(about_state, await self._parse(about_state.text or text))
        times = await off_loop(read_times, text, occasion.now, occasion.origin)
        reading = await self._read(times.rest or text, occasion)
        linked = False
        streams = [cue.value for cue in reading.find("stream")]
        if earlier:
            reading.take_all("stream")
            has_subject = any(cue.group in ("kind", "narrower", "name") for cue in reading.cues)
            only_scope = bool(streams) and all(token.text.lower() in ("about", "on") for token in reading.unread)
            follow_up = await off_loop(complete, times.rest, earlier, has_subject, only_scope)
            reading, linked = await self._read(follow_up.text, occasion), follow_up.linked
        is_dated = bool(times.since or times.until or (linked and earlier and (earlier.since or earlier.until)))
        plan = await make_plan(reading, self._intents, occasion.watching, is_dated)
        if _is_speakers_time(times, plan, occasion):
            reading = await self._read(text, occasion)
            return Planned(await make_plan(reading, self._intents, occasion.watching, False), reading.parse)
        if plan.event == "return" and "same" in reading.words and times.since:
            # In "the same one as at the start", the time says which visit is meant.
            return Planned(plan, reading.parse)
        plan.since, plan.until, plan.weekdays = times.since, times.until, list(times.weekdays)
        plan.longer_than, plan.shorter_than = times.longer_than, times.shorter_than
        if times.moment and plan.want == "count" and plan.event == "present":
            plan.unit = plan.unit or "at_once"
        if linked and earlier:
            plan.streams = streams or earlier.streams
            if not (times.since or times.until or plan.now):
                plan.since, plan.until = earlier.since, earlier.until
        return Planned(plan, reading.parse)

    async def _labels_in(self, text: str, occasion: _Occasion) -> list[str]:
        if not text:
            return []
        reading = await self._read(text, occasion)
        subjects = [mention.subject for mention in await off_loop(find_subjects, reading, range(len(reading.tokens)))]
        whole_kinds = not any(one.attributes or one.name or one.ordinal or one.narrower for one in subjects)
        return [label for subject in subjects for label in subject.labels] if whole_kinds else []

    async def _read(self, text: str, occasion: _Occasion) -> ParsedQuestion:
        return await off_loop(ParsedQuestion, await self._parse(text), occasion.language.lexicon, occasion.names)

    async def _parse(self, text: str) -> Parse:
        check_length(text)
        return (await self._resources.models.parse([text]))[0]

    async def _occasion(self, question: Question, window: Window, extents: Mapping[str, Extent]) -> _Occasion:
        settings = self._resources.settings
        async with self._loading:
            if self._language is None:
                self._language = await asyncio.to_thread(_load_language, await self._resources.models.labels())
        own = [extents[name] for name in window.streams if name in extents]
        live = not own or any(extent.live for extent in own)
        zones = [zone for name in window.streams for zone in settings.stream(name).zones]
        names = Names(
            self._language.labels, window.streams, zones, await self._entities(question, window, self._language)
        )
        origin = None if live or len(own) > 1 else own[0]
        now = datetime.fromtimestamp(window.at, settings.timezone)
        taught = await self._taught(window) if question.method in ("auto", "now", "compute") else {}
        return _Occasion(self._language, names, now, origin, live, live or question.at is not None, taught)

    async def _taught(self, window: Window) -> Taught:
        store = self._resources.store
        return {
            (stream, zone): states
            for stream in window.streams
            for zone, states in (await taught_states(store, stream)).items()
        }

    async def _entities(self, question: Question, window: Window, language: _Language) -> dict[str, str]:
        text = question.question.lower()
        words = re.findall(r"\w+", text)
        if (
            language.lexicon.words.issuperset(words)
            and not question.conversation
            and not re.search(r"\b(?:person|car) a\b", text)
        ):
            return {}
        columns = ["name", "taught_name", "label", "tracked"]
        entities = await self._resources.store.columns(Entity, Window(window.streams), columns)
        # Of a month's thousands of stable names, only one whose letters are a word of the question can be meant.
        letters = pc.replace_substring_regex(pc.field("name"), ".*_", "").isin(re.findall(r"[^\W_]+", text) or [""])
        named = entities.filter(pc.field("tracked") & letters).to_pylist()
        stable = {one["name"]: standard_label(one["label"]) for one in named if one["name"].split("_")[0] in text}
        taught = entities.filter(pc.field("taught_name") != "").to_pylist()
        return stable | {one["taught_name"]: standard_label(one["label"]) for one in taught}


def _load_language(labels: list[str]) -> _Language:
    entries = list(listed_meanings())
    listed = {phrase for phrase, meaning in entries if meaning.group == "kind"}
    lexicon = Lexicon([*entries, *((label, Meaning("kind", label)) for label in labels if label not in listed)])
    return _Language(frozenset(labels), lexicon, Speller(lexicon.words))


def _about_a_state(text: str, occasion: _Occasion, earlier: Plan | None) -> Plan | None:
    if not occasion.taught:
        return None
    return state_plan(read_times(with_whole_days(text), occasion.now, occasion.origin), occasion.taught, earlier)


def _is_speakers_time(times: TimePhrase, plan: Plan, occasion: _Occasion) -> bool:
    """In "how did she sleep last night", asked of a talk, the night is the speaker's and not ours."""
    if occasion.live or not plan.unchecked or plan.want == "summary":
        return False
    began = datetime.fromtimestamp(occasion.origin.start, occasion.now.tzinfo) if occasion.origin else occasion.now
    outside = (times.until and times.until <= began) or (times.since and times.since >= occasion.now)
    return times.calendar or bool(outside or times.longer_than or times.shorter_than)
