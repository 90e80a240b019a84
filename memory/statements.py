"""What a parsed text states: who does what to whom, what is where, and what state a thing is in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from framelore.memory.referents import SIDES, Mention, antecedent, mention_at
from framelore.memory.wording import word_set
from framelore.models.skills import Parse, Token

SPATIAL = word_set(
    "in on at near under over above below behind beside by inside outside into onto across along around between "
    "beneath underneath against through toward towards atop"
)
ENGAGING = word_set(
    "talk speak meet greet hug kiss help ask tell answer call give hand show follow chase fight argue wave thank "
    "pet feed bark growl attack bite shout teach invite warn interview"
)
"""Verbs of direct engagement. Any other verb between two people is one too."""
STATE_VERBS = word_set("be become get grow turn seem look appear feel remain stay go")
POSTURES = {"sit": "sitting", "stand": "standing", "lie": "lying", "sleep": "sleeping", "park": "parked"}
OUTCOMES = {"open": "open", "close": "closed", "shut": "closed", "break": "broken", "lock": "locked", "empty": "empty"}
"""The state in which a verb leaves what it is done to."""
SUPPOSING = frozenset({"if", "unless", "whether"})
DOUBTING = word_set("think believe suppose imagine wish hope doubt deny guess wonder pretend fear")
PHASES = frozenset({"start", "begin", "keep", "continue"})
"""In "starts to bark" the barking happens, which in "wants to bark" it need not."""


@dataclass(frozen=True)
class Statement:
    kind: Literal["spatial", "interaction", "action", "state"]
    subject: Mention
    relation: str
    """For a state, the state."""
    object: Mention | None
    wording: str
    """The relation as it was worded, such as "does not take"."""
    first: Token
    last: Token


class Reading:
    """One text's statements. `earlier` is what the sentence before it spoke of, for its pronouns."""

    def __init__(self, parse: Parse, earlier: Sequence[Mention] = ()) -> None:
        self._parse = parse
        self._things: dict[int, Mention] = {}
        sentences: dict[int, list[Mention]] = {-1: list(earlier)}
        for token in parse.tokens:
            spoken_of = sentences.setdefault(token.sentence, [])
            thing = mention_at(parse, token) if token.dep != "compound" else None
            if token.tag == "PRP":
                thing = self._referent(token, [*sentences.get(token.sentence - 1, ()), *spoken_of])
            if thing:
                self._things[token.index] = thing
                spoken_of.append(thing)
        self.mentions = list(dict.fromkeys(self._things.values()))
        self.last_spoken_of = sentences[max(sentences)]

    def statements(self) -> list[Statement]:
        found: list[Statement] = []
        asking = {token.sentence for token in self._parse.tokens if token.text == "?"}
        for token in self._parse.tokens:
            if token.sentence in asking or self._supposed(token):
                continue
            if token.pos in ("VERB", "AUX") and token.dep not in ("aux", "auxpass", "amod"):
                found += self._of_verb(token)
            elif token.index in self._things and not self._denied(token):
                found += self._of_noun(token)
        return [statement for statement in found if statement.subject != statement.object]

    def qualities(self) -> list[Statement]:
        """An adjective before a noun, as in "an angry dog". That is a state in a caption, but not in speech."""
        return [
            Statement("state", thing, word.text.lower(), None, f"is {word.text.lower()}", word, word)
            for index, thing in self._things.items()
            for word in self._parse.children(self._parse.tokens[index], "amod")
            if not self._denied(self._parse.tokens[index])
        ]

    def _referent(self, pronoun: Token, candidates: Sequence[Mention]) -> Mention | None:
        verb = self._parse.tokens[pronoun.head]
        if pronoun.dep in ("nsubj", "nsubjpass"):
            # In "it is hard to say" and "it is late", "it" stands for nothing.
            empty = verb.lemma in STATE_VERBS and self._parse.children(verb, "xcomp", "ccomp", "attr")
            return None if empty and pronoun.lemma == "it" else antecedent(pronoun.text, candidates)
        verb = self._parse.tokens[verb.head] if verb.dep == "prep" else verb
        # The one who acts would be "himself" or "itself".
        actors = [self._things.get(subject.index) for subject in self._subjects(verb)]
        return antecedent(pronoun.text, [mention for mention in candidates if mention not in actors])

    def _of_noun(self, noun: Token) -> Iterator[Statement]:
        for words, target in self._prepositions(noun):
            if _is_spatial(words) and target.index in self._things:
                thing, place = self._things[noun.index], self._things[target.index]
                yield Statement("spatial", thing, words, place, f"is {words}", noun, target)

    def _of_verb(self, verb: Token) -> Iterator[Statement]:
        children = self._parse.children
        subjects, objects = self._subjects(verb), self._with_conjuncts(children(verb, "dobj", "dative"))
        particle = "".join(f" {t.text.lower()}" for t in children(verb, "prt"))
        passive = bool(children(verb, "auxpass")) or (verb.tag == "VBN" and verb.dep == "acl")
        agents = [t for by in children(verb, "agent") for t in self._with_conjuncts(children(by, "pobj"))]
        if agents:
            subjects, objects = agents, subjects
        for subject in (t for t in subjects if t.index in self._things):
            thing, mood = self._things[subject.index], self._mood(verb, [subject, *objects])
            said = f"{mood}{verb.lemma.lower()}" if mood else verb.text.lower()
            deed, wording = f"{mood}{verb.lemma.lower()}{particle}", f"{'does ' * (mood == 'not ')}{said}{particle}"
            being = "is not " if mood == "not " else f"{mood}be " if mood else "is "
            targets = [(deed, wording, t) for t in objects]
            for words, target in self._prepositions(verb):
                if (
                    target.index in self._things
                    and _is_spatial(words)
                    and verb.lemma not in ENGAGING
                    and (verb.lemma in POSTURES or verb.lemma == "be" or passive or objects)
                ):
                    # In "puts the cup on the table" it is the cup that is on the table.
                    placed = next((self._things.get(t.index) for t in objects), thing)
                    if placed:
                        place = self._things[target.index]
                        yield Statement("spatial", placed, mood + words, place, being + words, verb, target)
                elif verb.lemma != "be" and (agents or not passive):
                    via = "".join(f" {self._things[t.index].name}" for t in objects[:1] if t.index in self._things)
                    if via or not objects:
                        targets.append((f"{deed} {words}", f"{wording}{via} {words}", target))
            states = list(self._states(verb, passive and not agents, bool(objects)))
            for state, word in states:
                yield Statement("state", thing, mood + state, None, being + state, subject, word)
            known = [(relation, told, t) for relation, told, t in targets if t.index in self._things]
            for relation, told, target in known:
                other = self._things[target.index]
                social = {thing.type, other.type} <= {"person", "group"} or verb.lemma in ENGAGING
                yield Statement("interaction" if social else "action", thing, relation, other, told, subject, target)
                if target in objects and verb.lemma in OUTCOMES and not mood:
                    state = OUTCOMES[verb.lemma]
                    yield Statement("state", other, state, None, f"is {state}", verb, target)
            complete = not (objects or children(verb, "xcomp", "ccomp") or verb.lemma in ("be", "have", "do"))
            if complete and not known and not states:
                yield Statement("action", thing, deed, None, wording, subject, verb)

    def _states(self, verb: Token, passive: bool, transitive: bool) -> Iterator[tuple[str, Token]]:
        if verb.lemma in STATE_VERBS:
            for word in self._with_conjuncts(self._parse.children(verb, "acomp", "oprd")):
                if word.pos == "ADJ" or word.tag == "VBN":
                    yield word.text.lower(), word
        elif verb.lemma in POSTURES and not transitive:
            yield POSTURES[verb.lemma], verb
        elif passive:
            yield verb.text.lower(), verb
        elif verb.lemma in OUTCOMES and not transitive:
            yield OUTCOMES[verb.lemma], verb

    def _subjects(self, verb: Token) -> list[Token]:
        head = self._parse.tokens[verb.head]
        own = self._parse.children(verb, "nsubj", "nsubjpass")
        if verb.dep == "acl" or (verb.dep == "relcl" and any(t.tag in ("WP", "WDT") for t in own)):
            return [head]
        shared = verb.dep == "conj" or (verb.dep == "advcl" and verb.tag == "VBG") or self._in_phase(verb)
        return self._subjects(head) if shared and not own else self._with_conjuncts(own)

    def _prepositions(self, head: Token) -> Iterator[tuple[str, Token]]:
        """Each with its whole wording, such as "next to" or "in front of", and its object."""
        children = self._parse.children
        phrases = [(t, t.text.lower()) for t in children(head, "prep")]
        phrases += [(t, f"{a.text.lower()} {t.text}") for a in children(head, "advmod") for t in children(a, "prep")]
        for preposition, words in phrases:
            for target in self._with_conjuncts(children(preposition, "pobj")):
                inner = [t for of in children(target, "prep") if of.lemma == "of" for t in children(of, "pobj")]
                if inner and target.lemma in SIDES:
                    yield f"{words} {target.lemma} of", inner[0]
                else:
                    yield words, target

    def _with_conjuncts(self, tokens: Sequence[Token]) -> list[Token]:
        joined = []
        for token in tokens:
            # "Not A but B" speaks of B alone, and "A or B" of neither for sure.
            if not any(t.lemma in ("or", "nor") for t in self._parse.children(token, "cc")):
                joined += [] if self._parse.children(token, "neg") else [token]
                joined += self._with_conjuncts(self._parse.children(token, "conj"))
        return joined

    def _mood(self, verb: Token, parties: Sequence[Token]) -> str:
        """The modal and the denial, each with a space after it."""
        own = self._parse.children(verb, "aux", "auxpass", "neg", "nsubj", "nsubjpass")
        head = self._parse.tokens[verb.head]
        but = any(t.lemma == "but" for t in self._parse.children(head, "cc"))
        # "Did not stop or turn" denies both, while in "did not stop and drove on" the second has its own tense.
        if self._in_phase(verb) or (verb.dep == "conj" and verb.tag == "VB" and not own and not but):
            return self._mood(head, parties)
        modal = "".join(f"{t.lemma.lower()} " for t in own if t.tag == "MD")
        longer = [t for word in self._parse.children(verb, "advmod") for t in self._parse.children(word, "neg")]
        denied = longer or any(t.dep == "neg" for t in own) or any(map(self._denied, parties))
        return modal + "not " * bool(denied)

    def _denied(self, noun: Token) -> bool:
        return any(t.lemma.lower() in ("no", "neither") for t in self._parse.children(noun, "det"))

    def _in_phase(self, verb: Token) -> bool:
        return verb.dep == "xcomp" and self._parse.tokens[verb.head].lemma in PHASES

    def _supposed(self, token: Token) -> bool:
        """Within a condition or its consequence, or within what someone only thinks or denies."""
        while True:
            clauses = [token, *self._parse.children(token, "advcl")]
            if any(t.lemma.lower() in SUPPOSING for c in clauses for t in self._parse.children(c, "mark")):
                return True
            head = self._parse.tokens[token.head]
            if token.dep == "ccomp" and (head.lemma in DOUBTING or self._parse.children(head, "neg")):
                return True
            if head is token:
                return False
            token = head


def _is_spatial(preposition: str) -> bool:
    return preposition in ("next to", "close to") or preposition.split()[0] in SPATIAL
