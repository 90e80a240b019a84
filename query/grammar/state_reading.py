"""Parses a question about a taught state. Zones and states have the user's own names, which no parser knows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from framelore.memory.types.text import word_set
from framelore.query.grammar.lexicon import split_phrases, word_list
from framelore.query.grammar.times import TimePhrase
from framelore.query.types.plan import Plan, StateAsk, Want

Taught = Mapping[tuple[str, str], Sequence[str]]
"""The names of the states, by stream and zone."""

PAST = frozenset(("was", "were", "did", "had"))
PERFECT = frozenset(("has", "have"))
BECOMING = word_set("get gets got gotten become became becomes go goes went turn turned come came put taken brought")
OCCURRENCES = {"first": 1, "second": 2, "third": 3, "last": -1}
WHOLE_DAY = re.compile(r"\ball (day|night|morning|afternoon|evening)(?: long)?", re.I)
SOMEBODY_ACTS = re.compile(r"\b(?:did|has|have) (?:any|some)(?:one|body) (?!been\b|go\b|get\b)")
"""As in "did anyone open the gate". In "is anyone at the open gate", the person is what is asked about."""
WANTS: dict[str, Want] = {
    "ago": "duration",
    "duration": "duration",
    "count": "count",
    "since": "time",
    "time": "time",
    "longest": "duration",
    "shortest": "duration",
    "total": "duration",
}


class _Words:
    """What is still unread of a question."""

    def __init__(self, text: str) -> None:
        text = re.sub(r"n't\b", " not", text.lower().replace("’", "'"))
        self.all = words_of(re.sub(r"'s(?= been)", " has", text).replace("'s", " is"))
        self._left = f" {' '.join(self.all)} "

    def holds(self, phrase: str) -> bool:
        return f" {phrase} " in self._left

    def take(self, phrases: Iterable[str]) -> str | None:
        """The longest of these that is there. Its place stays marked, so that no phrase forms across it."""
        found = max((phrase for phrase in phrases if self.holds(phrase)), key=len, default=None)
        if found:
            self._left = self._left.replace(f" {found} ", " | ", 1)
        return found

    @property
    def left(self) -> set[str]:
        return set(self._left.split()) - {"|"}


@dataclass(frozen=True)
class _Named:
    state: str
    word: str


def state_plan(times: TimePhrase, taught: Taught, earlier: Plan | None) -> Plan | None:
    """None unless every word is accounted for: "who opened the gate" is not for the states to answer."""
    words = _Words(times.rest)
    before = earlier.state if earlier else None
    taught = _on_named_stream(words, taught)
    zones = _named_zones(words, taught)
    if implied := not zones:
        if earlier:
            zones = [key for key in taught if before and key[1] == before.zone and key[0] in earlier.streams]
        elif words.holds("it"):
            zones = [key for key, own in taught.items() if any(words.holds(f) for s in own for f in _forms(s))]
            zones = zones or list(taught)
    if len({zone for _, zone in zones}) != 1:
        return None
    states = sorted({state for key in zones for state in taught[key]})
    cues = {cue for phrase, cue in _cue_phrases() if phrase not in states and words.take([phrase])}
    named = _named_states(words, states, with_alike=not implied or bool(before))
    if not words.left <= set(word_list("state_words.toml")["plain"].split()):
        return None
    if "somebody" in cues and not (named and SOMEBODY_ACTS.search(" ".join(words.all))):
        return None
    if "which" in cues and (words.all[-1] == "in" or words.all[:1] == ["in"]):
        named = [one for one in named if one.word != "in"]
    plan = Plan(text=times.rest, want="presence", sense="sight", streams=[stream for stream, _ in zones])
    plan.since, plan.until, plan.weekdays = times.since, times.until, list(times.weekdays)
    plan.longer_than, plan.shorter_than = times.longer_than, times.shorter_than
    ask = StateAsk(zone=zones[0][1], taught=states, moment=times.moment, states=[one.state for one in named])
    if earlier and before and (implied or words.all[:1] == ["and"] or "about" in words.all):
        if not (cues or named):
            return _repeated(earlier, plan, ask)
        if implied and not named and not cues & {"which", "change"}:
            ask.states = before.states
    return _shaped(plan, ask, words.all, cues, named, has_start=times.calendar and not times.until)


def with_whole_days(text: str) -> str:
    """ "All day" and "all night" are times that `read_times` knows by other words."""
    times = {"day": "today", "night": "last night"}
    dated = re.sub(r"(?i)\ball day (?=yesterday|today|on |\w+day\b)", "throughout ", text)
    return WHOLE_DAY.sub(lambda part: f"throughout {times.get(part[1].lower(), f'this {part[1]}')}", dated)


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _shaped(
    plan: Plan, ask: StateAsk, words: list[str], cues: set[str], named: Sequence[_Named], has_start: bool
) -> Plan | None:
    plan.want = next((want for cue, want in WANTS.items() if cue in cues), "presence")
    offers = len(named) > 1 and "or" in words
    if plan.want == "presence" and "change" not in cues and (offers or ("which" in cues and not named)):
        # "How is the gate" asks for its state, and "how did the gate" for something else.
        if "how" in words and "did" in words:
            return None
        plan.want, ask.states = "attribute", ask.taught
    elif not ask.states and ("change" in cues or (cues & {"which", "so"} and plan.want in ("time", "duration"))):
        ask.states = ask.taught
    elif not ask.states or (len(named) > 1 and not offers):
        return None
    elif plan.want == "presence" and not {"how", "what"}.isdisjoint(words) and "about" not in words:
        # "What opened the gate" is no yes-or-no question.
        return None
    if "not" in cues and words[1:2] != ["not"] and words[-2:] != ["or", "not"]:
        ask.states = [state for state in ask.taught if state not in ask.states]
    dated = bool(plan.since or plan.until)
    tense = next((word for word in words if word in {*PAST, *PERFECT, "is", "are", "does"}), "is")
    was_left = "left" in words or "leave" in words
    lasting = "stay" in cues or bool(plan.longer_than or plan.shorter_than) or was_left
    is_verb = any(one.word != one.state and one.word in _forms(one.state) for one in named)
    is_active = tense == "did" or (tense in PERFECT and "been" not in words)
    ask.change = not lasting and (
        is_verb or is_active or "change" in cues or bool(BECOMING & {*words} - {one.word for one in named})
    )
    plan.yes_no, plan.negated = plan.want == "presence", "never" in cues
    # "Has it been closed since noon" means all of that time, and "has it been open today" any of it.
    is_since = tense in PERFECT and not ask.change and has_start and "ever" not in cues
    plan.throughout = "throughout" in cues or (("stay" in cues or is_since) and not plan.longer_than)
    plan.extreme = next((cue for cue in ("longest", "shortest", "total") if cue in cues), None)
    plan.occurrence = next((number for cue, number in OCCURRENCES.items() if cue in cues), None)
    if "ago" in cues:
        ask.ago, plan.occurrence = True, plan.occurrence or -1
    looks_back = dated or plan.extreme or plan.occurrence or cues & {"ever", "never", "throughout"}
    is_running = tense in PERFECT and (plan.want == "duration" or (plan.longer_than and plan.want == "presence"))
    is_present = (tense in ("is", "are", "does") and plan.want not in ("count", "time")) or (was_left and plan.yes_no)
    ask.current = "since" in cues or (not looks_back and bool(is_running or is_present))
    plan.now = ask.current and plan.want in ("presence", "attribute")
    plan.state = ask
    return plan


def _repeated(earlier: Plan, plan: Plan, ask: StateAsk) -> Plan | None:
    """ "And yesterday?", or "what about the gate?"."""
    assert earlier.state
    states = ask.taught if earlier.state.states == earlier.state.taught else earlier.state.states
    if not set(states) <= set(ask.taught):
        return None
    again = earlier.model_copy(update={"streams": plan.streams})
    again.state = earlier.state.model_copy(update={"zone": ask.zone, "taught": ask.taught, "states": states})
    if plan.since or plan.until:
        again.since, again.until, again.now = plan.since, plan.until, False
        again.state.moment, again.state.current = ask.moment, False
    return again


def _on_named_stream(words: _Words, taught: Taught) -> Taught:
    for stream in {stream for stream, _ in taught}:
        name = " ".join(words_of(stream))
        places = [f"{lead} {the}{name}" for lead in ("on", "in", "at") for the in ("", "the ")]
        phrases = [f"{place} {word}" for place in (*places, name) for word in ("camera", "cam", "stream")]
        is_zone = any(words_of(zone) == words_of(stream) for _, zone in taught)
        if words.take(phrases if is_zone else [*phrases, *places]):
            return {key: states for key, states in taught.items() if key[0] == stream}
    return taught


def _named_zones(words: _Words, taught: Taught) -> list[tuple[str, str]]:
    """By the whole name or else, as garage_door is by "garage", by one word of it."""
    endings = ["", "s", *(f" {word}" for word in word_list("state_words.toml")["zone_words"].split())]
    plain = word_list("state_words.toml")["plain"].split()
    for whole in (True, False):
        spellings: dict[str, list[tuple[str, str]]] = {}
        for key in taught:
            parts = words_of(key[1])
            for name in [" ".join(parts)] if whole else [part for part in parts if part not in plain]:
                for spelling in {name.removesuffix("s"), *(name + ending for ending in endings)}:
                    spellings.setdefault(spelling, []).append(key)
        if found := words.take(spellings):
            return spellings[found]
    return []


def _named_states(words: _Words, states: Sequence[str], with_alike: bool) -> list[_Named]:
    forms = {form: state for state in states for form in _forms(state)} | {" ".join(words_of(s)): s for s in states}
    lines = [split_phrases(line) for line in word_list("state_words.toml")["alike"]] if with_alike else []
    alike = {word: own[0] for line in lines if len(own := [s for s in states if s in line]) == 1 for word in line}
    plain = set(word_list("state_words.toml")["plain"].split())
    named: list[_Named] = []
    for meanings in (forms, {form: state for word, state in alike.items() for form in _forms(word)}):
        # In "is the light off in the video", "in" is no state, though one may have that name.
        for wanted in (meanings.keys() - plain, meanings.keys() & plain):
            while (not named or "or" in words.all or not wanted & plain) and (word := words.take(wanted)):
                named.append(_Named(meanings[word], word))
    return named


def _forms(state: str) -> set[str]:
    """Its name, and that as a verb: closed, close, closes, closing. A form that is no word does no harm."""
    name = " ".join(words_of(state))
    if len(name) < 4:
        return {name}
    root = re.sub(r"(?:ied|ed|e|y)$", "", name)
    endings = ("y", "ies", "ied", "ying") if name.endswith(("y", "ied")) else ("", "e", "s", "es", "ed", "ing")
    return {name, *(root + ending for ending in endings)}


@cache
def _cue_phrases() -> list[tuple[str, str]]:
    pairs = [
        (phrase, cue)
        for cue, phrases in word_list("state_words.toml")["cues"].items()
        for phrase in split_phrases(phrases)
    ]
    return sorted(pairs, key=lambda pair: -len(pair[0]))
