"""Parses a watch that is about a zone's taught state."""

from collections.abc import Mapping, Sequence

from framelore.config.errors import InputError
from framelore.memory.types.terms import stem
from framelore.query.grammar.parsed_question import NOUNS, ParsedQuestion
from framelore.query.grammar.state_reading import words_of
from framelore.query.grammar.watches.wording import ONE_EACH, quoted
from framelore.query.types.conditions import Condition
from framelore.query.types.sentences import tell_list

THING_GROUPS = ("kind", "narrower", "name", "moving")
SHUT = ("shut", "shuts")


def read_taught(reading: ParsedQuestion, taught: Mapping[str, Sequence[str]]) -> Condition | None:
    """`taught` has each zone's states. None where the words are about something else, such as a car in that zone."""
    zones = {zone: where for zone in taught if (where := _find(reading, zone))}
    # "The gate" is front_gate, and "the garage" garage_door, where no other zone has that word.
    parts = {zone: where for zone in taught for word in words_of(zone) if (where := _find(reading, word))}
    zones = zones or (parts if len(parts) == 1 else {})
    if not zones and len(owners := [z for z in taught if _states(reading, taught[z], range(0))]) == 1:
        # "There is a parcel" names no zone, and only the porch has that state. "A car appears" is about any car.
        heads = [own[-1] for own in _states(reading, taught[owners[0]], ()).values()]
        tracked = {index for cue in reading.cues if cue.group in THING_GROUPS for index in cue.indexes}
        is_thing = any(reading.tokens[head].pos in NOUNS and head not in tracked for head in heads)
        zones = {owners[0]: range(0)} if is_thing else {}
    if not zones:
        return None
    zone, named = max(zones.items(), key=lambda pair: len(pair[1]))
    states = _states(reading, taught[zone], named)
    used = {*named, *(index for own in states.values() for index in own)}
    things = [cue for cue in reading.cues if cue.group in THING_GROUPS and used.isdisjoint(cue.indexes)]
    if not states:
        if things or reading.find("negation", "empty") or reading.find("occupancy") or reading.word(0) == "nothing":
            return None
        if reading.at(reading.before_article(named.start), "place", "preposition"):
            return None
        raise InputError(
            f"The states of {zone} are {tell_list(taught[zone])}, and {quoted(reading.parse.text)} names none of them."
        )
    if len(taught[zone]) < 2:
        raise InputError(f"Only {quoted(taught[zone][0])} is taught for {zone}. Teach a second state first.")
    first = min(own.start for own in states.values())
    by_someone = bool(things) and things[0].value == "person" and things[0].end == first < named.start
    if things[by_someone:]:
        raise InputError(ONE_EACH)
    reading.take_range([*used, *(things[0].indexes if by_someone else ())])
    if named and named.stop < first and reading.tokens[named.stop].pos in NOUNS:
        # The zone stands for its door.
        reading.take_range([named.stop])
    for cue in reading.find("place", "preposition"):
        reading.take(cue)
    stays = [index for index in range(len(reading.tokens)) if reading.at(index, "change", "stays")]
    changes = reading.find("change", "becomes") + reading.find("event", "arrive")
    reading.take_range([*stays, *(index for cue in changes for index in cue.indexes)])
    reading.take_all("event", "present")
    # "The parcel is gone" denies its state. "The bins are taken out" and "go out" lead to theirs.
    goes = [cue for cue in reading.find("change", "gone") + reading.find("event", "leave") if cue.start not in used]
    denials = [cue for cue in reading.find("negation", "not") if cue.start not in used]
    is_denied = bool(denials)
    denials += [cue for cue in goes if cue.start > first and not reading.at(cue.start, "change", "stays")]
    reading.take_range(index for cue in goes for index in cue.indexes)
    reading.take_range(index for cue in denials for index in cue.indexes)
    if reading.unread:
        left = quoted(" ".join(token.text for token in reading.unread))
        raise InputError(f"I can tell whether {zone} is {tell_list(taught[zone], 'or')}, but can't check {left}.")
    inflected = any(reading.words[own[-1]] not in (words_of(state)[-1], SHUT[0]) for state, own in states.items())
    wanted = sorted(set(taught[zone]) - set(states) if len({cue.start for cue in denials}) % 2 else states)
    if not wanted:
        raise InputError(f"{zone} has no other state than {tell_list(taught[zone])}.")
    is_change = (inflected or changes or by_someone or goes) and not stays and not is_denied
    return Condition(kind="change" if is_change else "state", zone=zone, states=wanted)


def _states(reading: ParsedQuestion, states: Sequence[str], taken: Sequence[int]) -> dict[str, range]:
    """The longest names win: "not out" is not "out"."""
    found: dict[str, range] = {}
    used = set(taken)
    for state in sorted(states, key=len, reverse=True):
        if where := _find(reading, state, used):
            found[state] = where
            used.update(where)
    return found


def _find(reading: ParsedQuestion, name: str, used: frozenset[int] | set[int] = frozenset()) -> range | None:
    """Endings don't matter, nor how the name's words are joined."""
    wanted = [stem(word) for word in words_of(name)]
    typed = [(token.index, word) for token in reading.tokens for word in words_of(token.text)]
    words = [(index, stem("closed" if word in SHUT and word not in name else word)) for index, word in typed]
    for start in range(len(words) if wanted else 0):
        indexes, stems = zip(*words[start : start + len(wanted)], strict=True)
        if list(stems) == wanted and used.isdisjoint(indexes):
            return range(indexes[0], indexes[-1] + 1)
    return None
