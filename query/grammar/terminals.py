"""What the templates' @names find in a sentence: the user's own names, numbers, and runs of free words."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

import pyarrow.compute as pc
from babel import Locale
from number_parser import parse_number, parse_ordinal

from framelore.config.labels import standard_label
from framelore.config.names import ByName, name_key
from framelore.memory.states.history import taught_states
from framelore.memory.types.records import Entity
from framelore.memory.types.terms import fold, stem
from framelore.memory.types.text import word_set
from framelore.memory.types.window import Window
from framelore.memory.views.speakers import SPEAKER
from framelore.query.grammar.templates import Match, Matcher, Terminal, forms, split
from framelore.query.types.context import Resources
from framelore.query.types.query import Subject

JOINERS = word_set("and or but then before after when while because if not n't never no without until , :")
"""Free words never run across one of these, which starts another condition."""
FUNCTION_WORDS = JOINERS | word_set(
    "a an the is are was were be been has have had do does did in on at to of for from with by near into there it"
    " nobody nothing anyone someone anybody somebody anything something that this what who how any"
)
CLAUSE_WORDS = word_set("is are was were will that what whats who whos how why where he she it they has have had")
"""With one of these, words are a statement and no topic."""
ALIKE_STATES = (
    ("closed", "shut"), ("empty", "free", "vacant", "clear", "unoccupied"), ("occupied", "taken", "busy", "in use"),
    ("present", "there", "here"), ("absent", "gone", "missing", "away"),
)  # fmt: skip
"""A state that nobody taught stands for a taught one beside it."""


@dataclass(frozen=True)
class Names:
    """What the words may refer to."""

    labels: frozenset[str] = frozenset()
    streams: Sequence[str] = ()
    zones: Sequence[str] = ()
    lines: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """With their directions."""
    entities: Mapping[str, Subject] = field(default_factory=dict)
    taught: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    """States by zone and stream."""
    speakers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The ids of their entities."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """The stream that each stands for."""

    @property
    def words(self) -> set[str]:
        states = (state for zone in self.taught.values() for own in zone.values() for state in own)
        names = (
            *self.streams,
            *self.titles,
            *self.zones,
            *self.lines,
            *self.entities,
            *self.speakers,
            *self.taught,
            *states,
        )
        return {word for name in names for word in (name.lower(), *parts_of(name))}


async def read_names(resources: Resources, streams: Sequence[str], labels: frozenset[str], text: str) -> Names:
    store, own = resources.store, [resources.settings.stream(name) for name in streams]
    # Names that differ only in case are one name, since no question can tell them apart.
    taught = ByName[dict[str, Sequence[str]]]()
    for stream in streams:
        for zone, states in (await taught_states(store, stream)).items():
            taught.setdefault(taught.spelt(zone) or zone, {})[stream] = states
    columns = ["id", "name", "taught_name", "label", "tracked", "merged_into"]
    stored = await store.columns(Entity, Window(tuple(streams)), columns)
    speaks = pc.match_substring(pc.field("id"), f".0.{SPEAKER}-")
    speakers = ByName[list[str]]()
    if heard := stored.filter(speaks).to_pylist() if len(stored) else []:
        joined = stored.filter(pc.field("id").isin([one["merged_into"] or "" for one in heard])).to_pylist()
        for one in (*heard, *joined):
            for name in filter(None, (one["name"], one["taught_name"])):
                speakers.setdefault(speakers.spelt(name) or name, []).append(one["id"])
        # One who was only heard can't be looked for.
        stored = stored.filter(pc.field("tracked") | ~speaks)
    # Of a month's thousands of stable names, only one that the text holds can be meant.
    typed = pc.field("tracked") & pc.replace_substring(pc.field("name"), " ", "_").isin(split(text.lower()) or [""])
    entities = ByName[Subject]()
    for key, rows in (("name", typed), ("taught_name", pc.field("taught_name") != "")):
        for one in stored.filter(rows).to_pylist() if len(stored) else ():
            label, name = standard_label(one["label"]), entities.spelt(one[key]) or one[key]
            known = entities.setdefault(name, Subject(noun=label, labels=[label], name=name, definite=True))
            known.individuals.append(one["id"])
    zones = sorted(
        {name_key(zone): zone for one in own or [resources.settings.defaults] for zone in one.zones}.values()
    )
    lines = dict({name_key(key): (key, line.directions) for one in own for key, line in one.lines.items()}.values())
    titles = {one.title: name for name, one in resources.settings.streams.items() if one.title and name in streams}
    return Names(labels, streams, zones, lines, entities, taught, speakers, titles)


def parts_of(name: str) -> list[str]:
    return [fold(word) for word in split(name.replace("_", " "))]


def plain_state(word: str, taught: Sequence[str]) -> str | None:
    alike = next((line for line in ALIKE_STATES if word in line), ())
    return next((state for wanted in (word, *alike) for state in taught if fold(state) == wanted), None)


@lru_cache(4096)
def _number(words: str) -> int | None:
    """The library builds its tables anew at each call."""
    return parse_number(words, "en")


@cache
def _languages() -> frozenset[str]:
    return frozenset(name.lower() for name in Locale("en").languages.values())


def matcher_of(text: str, names: Names) -> Matcher:
    typed = split(text)
    words = [fold(word) for word in typed]

    def spelt(at: int, name: str, in_part: bool = False) -> Iterator[int]:
        """As it is written or with spaces; or, with `in_part`, its last words alone: "gate" for front_gate."""
        parts = parts_of(name)
        for one in ([fold(name)], *(parts[first:] for first in range(len(parts) if in_part else 1))):
            if one and words[at : at + len(one)] == one:
                yield at + len(one)

    def named(key: str, known: Sequence[str], unsaid: Collection[str] = (), titles: Mapping[str, str] = {}) -> Terminal:
        """`unsaid` are last words that may be left out: "garage" for garage_door."""
        short = [
            (name, "_".join(parts[:-1])) for name in known if (parts := parts_of(name))[1:] and parts[-1] in unsaid
        ]

        called = [*((name, name) for name in known), *titles.items()]

        def find(at: int) -> Iterator[Match]:
            whole = {(end, name) for said, name in called for end in spelt(at, said)}
            partly = [(end, name) for said, name in called for end in spelt(at, said, in_part=True)]
            # "The drive" is the driveway.
            partly += [(at + 1, name) for said, name in called if fold(said) == f"{''.join(words[at : at + 1])}way"]
            partly += [(end, name) for name, start in short for end in spelt(at, start)]
            for end, name in sorted(whole, reverse=True) or (partly[:1] if len(set(partly)) == 1 else []):
                yield end, ((key, name),)

        return find

    def entity(at: int) -> Iterator[Match]:
        for start in (at, *([at + 1] if words[at : at + 1] in (["the"], ["my"], ["our"]) else [])):
            yield from ((end, (("name", name),)) for name in names.entities for end in spelt(start, name))

    def speaker(at: int) -> Iterator[Match]:
        """A whole name, or a start that only one has: "Anna" for Anna Berg."""
        start = at + (words[at : at + 1] == ["the"])
        own = [name for name in names.speakers if parts_of(name)[:1] == words[start : start + 1] != []]
        yield from ((end, (("by", name),)) for name in names.speakers for end in spelt(start, name))
        for end in range(start + 1, len(words) + 1) if own and words[start] not in FUNCTION_WORDS | {SPEAKER} else ():
            if len(own := [name for name in own if parts_of(name)[: end - start] == words[start:end]]) == 1:
                yield end, (("by", own[0]),)

    def label(at: int) -> Iterator[Match]:
        for name in names.labels:
            *first, last = name.split()
            end = at + len(first) + 1
            if end <= len(words) and words[at : end - 1] == first and words[end - 1] in (last, f"{last}s", f"{last}es"):
                yield end, (("kind", name),)

    def direction(at: int) -> Iterator[Match]:
        for own in names.lines.values():
            yield from ((end, (("direction", name),)) for name in own for end in spelt(at, name))

    def state(at: int) -> Iterator[Match]:
        taught = {state for zone in names.taught.values() for own in zone.values() for state in own}
        for word in sorted({*map(fold, taught), *(word for line in ALIKE_STATES for word in line)} if taught else ()):
            yield from ((end, (("state", word),)) for end in spelt(at, word))
            if at < len(words) and words[at] != word and (stem(words[at]) == stem(word) or words[at] in forms(word)):
                yield at + 1, (("state", word), ("turns", True))

    def amount(at: int) -> Iterator[Match]:
        for end in range(min(at + 3, len(words)), at, -1):
            own = words[at:end]
            if len(own[0]) < 10 and (len(own) == 1 or all(map(str.isalpha, own))) and "and" not in own:
                number = int(own[0]) if own[0].isdecimal() else _number(" ".join(own))
                if number is not None and all(_number(word) is not None for word in own):
                    yield end, (("amount", number),)

    def ordinal(at: int) -> Iterator[Match]:
        word = "".join(words[at : at + 1])
        if len(word) < 12 and word.endswith(("st", "nd", "rd", "th")):
            number = int(word[:-2]) if word[:-2].isdecimal() else parse_ordinal(word, "en")
            yield from [(at + 1, (("ordinal", number),))] if number and _number(word) is None else ()

    def free(longest: int, barred: frozenset[str]) -> Terminal:
        def find(at: int) -> Iterator[Match]:
            for end in range(at + 1, min(at + longest, len(words)) + 1):
                if words[end - 1] in barred or words[end - 1][0] in "\"“'":
                    return
                yield end, (("free", " ".join(typed[at:end])),)

        return find

    def quoted(at: int) -> Iterator[Match]:
        if at < len(words) and typed[at][0] in "\"“'" and typed[at][-1] in "\"”'":
            yield at + 1, (("phrase", typed[at][1:-1]), ("verbatim", True))

    def phrases(longest: int, barred: frozenset[str]) -> Terminal:
        def find(at: int) -> Iterator[Match]:
            unquoted = [
                (end, (("phrase", slots[0][1].replace(" n't", "n't")),)) for end, slots in free(longest, barred)(at)
            ]
            for end, slots in (*quoted(at), *unquoted):
                if end - at > 1 or words[at] not in FUNCTION_WORDS:
                    yield end, slots
                    if words[end : end + 1] in (["or"], [","]):
                        yield from ((last, slots + more) for last, more in find(end + 1))

        return find

    terminals: dict[str, Terminal] = {
        "stream": named("stream", names.streams, titles=names.titles), "zone": named("zone", names.zones),
        "line": named("line", list(names.lines)), "taught": named("taught", list(names.taught), ("door", "lid")),
        "speaker": speaker,
        "name": entity, "label": label, "direction": direction, "state": state, "amount": amount, "ordinal": ordinal,
        "words": lambda at: [(end, ()) for end, _ in free(3, FUNCTION_WORDS)(at)],
        "nouns": free(2, FUNCTION_WORDS), "rest": free(6, JOINERS), "quoted": quoted,
        "topics": phrases(5, JOINERS | CLAUSE_WORDS),
        "brief": phrases(3, FUNCTION_WORDS), "quotation": phrases(12, word_set("or ,")),
        "comma": lambda at: [(at, ())] if at and words[at - 1] == "," else [],
        "language": lambda at: [(at + 1, ())] if "".join(words[at : at + 1]) in _languages() else [],
    }  # fmt: skip
    return Matcher(typed, terminals)
