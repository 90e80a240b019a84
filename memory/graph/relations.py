"""Relation extraction from a dependency parse: who does what to whom, what is where, and what state a thing is in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from framelore.memory.graph.mentions import SIDES, EntityMention, antecedent, mention_at
from framelore.memory.types.text import word_set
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


RelationKind = Literal["spatial", "interaction", "action", "state"]


@dataclass(frozen=True)
class Statement:
    kind: RelationKind
    subject: EntityMention
    relation: str
    """For a state, the state."""
    object: EntityMention | None
    wording: str
    """The relation as it was worded, such as "does not take"."""
    first: Token
    last: Token


@dataclass(frozen=True)
class _Clause:
    subject: Token
    verb: Token
    objects: Sequence[Token]
    passive: bool
    """With no agent: the subject is the one acted on."""
    mood: str
    """The modal and the denial, each with a space after it."""

    @property
    def being(self) -> str:
        return f"is {self.mood}" if self.mood in ("", "not ") else f"{self.mood}be "


class StatementExtractor:
    """One text's statements. `earlier` is what the sentence before it spoke of, for its pronouns."""

    def __init__(self, parse: Parse, earlier: Sequence[EntityMention] = ()) -> None:
        self._parse = parse
        self._things: dict[int, EntityMention] = {}
        sentences: dict[int, list[EntityMention]] = {-1: list(earlier)}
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

    def _referent(self, pronoun: Token, candidates: Sequence[EntityMention]) -> EntityMention | None:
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
            if _is_spatial(words):
                thing, place = self._things[noun.index], self._things[target.index]
                yield Statement("spatial", thing, words, place, f"is {words}", noun, target)

    def _of_verb(self, verb: Token) -> Iterator[Statement]:
        children = self._parse.children
        subjects, objects = self._subjects(verb), self._with_conjuncts(children(verb, "dobj", "dative"))
        passive = bool(children(verb, "auxpass")) or (verb.tag == "VBN" and verb.dep == "acl")
        if agents := [t for by in children(verb, "agent") for t in self._with_conjuncts(children(by, "pobj"))]:
            subjects, objects, passive = agents, subjects, False
        for subject in (token for token in subjects if token.index in self._things):
            clause = _Clause(subject, verb, objects, passive, self._mood(verb, [subject, *objects]))
            states, actions = list(self._states(clause)), list(self._actions(clause))
            yield from [*states, *actions, *self._places(clause)]
            complete = not (objects or children(verb, "xcomp", "ccomp") or verb.lemma in ("be", "have", "do"))
            if complete and not states and not actions:
                relation, wording = self._verb_words(clause)
                yield Statement("action", self._things[subject.index], relation, None, wording, subject, verb)

    def _actions(self, clause: _Clause) -> Iterator[Statement]:
        thing, (relation, wording) = self._things[clause.subject.index], self._verb_words(clause)
        objects = [token for token in clause.objects if token.index in self._things]
        targets = [(relation, wording, token) for token in objects]
        if clause.verb.lemma != "be" and not clause.passive and (objects or not clause.objects):
            what = "".join(f" {self._things[token.index].name}" for token in objects[-1:])
            for words, target in self._prepositions(clause.verb):
                if not self._locates(clause, words, target):
                    targets.append((f"{relation} {words}", f"{wording}{what} {words}", target))
        for relation, wording, target in targets:
            other = self._things[target.index]
            engaged = other.animate and (thing.animate or clause.verb.lemma in ENGAGING)
            kind: RelationKind = "interaction" if engaged else "action"
            yield Statement(kind, thing, relation, other, wording, clause.subject, target)

    def _places(self, clause: _Clause) -> Iterator[Statement]:
        # In "puts the cup on the table" it is the cup that is on the table.
        placed = clause.objects[-1] if clause.objects else clause.subject
        for words, target in self._prepositions(clause.verb):
            if placed.index in self._things and self._locates(clause, words, target):
                thing, place = self._things[placed.index], self._things[target.index]
                yield Statement("spatial", thing, clause.mood + words, place, clause.being + words, placed, target)

    def _locates(self, clause: _Clause, preposition: str, target: Token) -> bool:
        """In "sits at the table" the preposition gives a place, and in "barks at the man" it does not."""
        verb = clause.verb.lemma
        resting = verb in POSTURES or verb == "be" or clause.passive or (bool(clause.objects) and verb not in ENGAGING)
        return _is_spatial(preposition) and (resting or self._things[target.index].type == "place")

    def _verb_words(self, clause: _Clause) -> tuple[str, str]:
        """The relation, and its wording."""
        verb = clause.verb
        particle = "".join(f" {token.text.lower()}" for token in self._parse.children(verb, "prt"))
        relation = f"{clause.mood}{verb.lemma.lower()}{particle}"
        if clause.mood:
            return relation, f"does {relation}" if clause.mood == "not " else relation
        phase = self._parse.tokens[verb.head : verb.index] if self._in_phase(verb) else ()
        return relation, " ".join(token.text.lower() for token in (*phase, verb)) + particle

    def _states(self, clause: _Clause) -> Iterator[Statement]:
        verb, subject = clause.verb, clause.subject
        found: list[tuple[Token, str, Token]] = []
        if verb.lemma in STATE_VERBS:
            words = self._with_conjuncts(self._parse.children(verb, "acomp", "oprd"))
            found = [(subject, word.text.lower(), word) for word in words if word.pos == "ADJ" or word.tag == "VBN"]
        elif verb.lemma in POSTURES and not clause.objects:
            found = [(subject, POSTURES[verb.lemma], verb)]
        elif verb.lemma in OUTCOMES and not clause.mood:
            found = [(token, OUTCOMES[verb.lemma], verb) for token in clause.objects or [subject]]
        elif clause.passive:
            found = [(subject, verb.text.lower(), verb)]
        for holder, state, word in found:
            if thing := self._things.get(holder.index):
                yield Statement("state", thing, clause.mood + state, None, clause.being + state, holder, word)

    def _subjects(self, verb: Token) -> list[Token]:
        head = self._parse.tokens[verb.head]
        own = self._parse.children(verb, "nsubj", "nsubjpass")
        if verb.dep == "acl" or (verb.dep == "relcl" and any(t.tag in ("WP", "WDT") for t in own)):
            return [head]
        shared = verb.dep == "conj" or (verb.dep == "advcl" and verb.tag == "VBG") or self._in_phase(verb)
        return self._subjects(head) if shared and not own else self._with_conjuncts(own)

    def _prepositions(self, head: Token) -> Iterator[tuple[str, Token]]:
        """Each with its whole wording, such as "next to" or "in front of", and the thing that it governs."""
        children = self._parse.children
        phrases = [(t, t.text.lower()) for t in children(head, "prep")]
        phrases += [(t, f"{a.text.lower()} {t.text}") for a in children(head, "advmod") for t in children(a, "prep")]
        for preposition, words in phrases:
            for target in self._with_conjuncts(children(preposition, "pobj")):
                inner = [t for of in children(target, "prep") if of.lemma == "of" for t in children(of, "pobj")]
                if inner and target.lemma in SIDES and inner[0].index in self._things:
                    yield f"{words} {target.lemma} of", inner[0]
                elif target.index in self._things:
                    yield words, target

    def _with_conjuncts(self, tokens: Sequence[Token]) -> list[Token]:
        joined = []
        for token in tokens:
            # "Not A but B" speaks of B alone, and "A or B" of neither for sure.
            if not any(t.lemma in ("or", "nor") for t in self._parse.children(token, "cc")):
                joined += [] if self._parse.children(token, "neg") or self._corrected(token) else [token]
                joined += self._with_conjuncts(self._parse.children(token, "conj"))
        return joined

    def _corrected(self, token: Token) -> bool:
        """Whether this is the A of "not A but B", where the parser hangs the "not" on the verb."""
        contrast = any(t.lemma == "but" for t in self._parse.children(token, "cc"))
        return contrast and bool(self._parse.children(self._parse.tokens[token.head], "neg"))

    def _mood(self, verb: Token, parties: Sequence[Token]) -> str:
        own = self._parse.children(verb, "aux", "auxpass", "neg", "nsubj", "nsubjpass")
        head = self._parse.tokens[verb.head]
        but = any(t.lemma == "but" for t in self._parse.children(head, "cc"))
        # "Did not stop or turn" denies both, while in "did not stop and drove on" the second has its own tense.
        if self._in_phase(verb) or (verb.dep == "conj" and verb.tag == "VB" and not own and not but):
            return self._mood(head, parties)
        modal = "".join(f"{t.lemma.lower()} " for t in own if t.tag == "MD")
        longer = [t for word in self._parse.children(verb, "advmod") for t in self._parse.children(word, "neg")]
        corrected = any(map(self._corrected, self._parse.children(verb, "dobj", "acomp")))
        denied = longer or (any(t.dep == "neg" for t in own) and not corrected) or any(map(self._denied, parties))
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
