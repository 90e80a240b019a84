"""Entity mentions in a parsed text: their names, their types, and coreference of pronouns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from framelore.memory.types.records import EntityType
from framelore.memory.types.text import word_set
from framelore.models.client import Models
from framelore.models.skills import Parse, Token

STABLE_NAME = re.compile(r"\b[A-Za-z]+(?:_[a-z0-9]+)+\b")
PLACEHOLDER_NAME = "David"
MEN = word_set("man boy guy gentleman father dad brother son husband")
WOMEN = word_set("woman girl lady mother mum mom sister daughter wife")
ANYONE = word_set(
    "person people someone somebody child kid baby teenager adult individual friend neighbour neighbor stranger owner "
    "visitor guest customer shopper worker driver passenger pedestrian cyclist courier guard officer player student "
    "teacher speaker doctor nurse engineer scientist technician chef manager"
)
PEOPLE = MEN | WOMEN | ANYONE
ANIMALS = word_set("animal dog puppy cat kitten bird horse cow sheep bear deer fox monkey elephant")
GROUPS = word_set("group crowd team family couple audience crew class band committee company herd flock")
PLACES = word_set(
    "room kitchen office hall hallway corridor garage garden yard park street road lot driveway pavement sidewalk "
    "porch entrance building house home shop store aisle warehouse factory school gym court field forest beach "
    "mountain desert river lake city town village country station airport hospital lab laboratory area zone"
)
NAMED_TYPES: dict[str, EntityType] = {
    "PERSON": "person",
    "GPE": "place",
    "LOC": "place",
    "FAC": "place",
    "ORG": "group",
    "NORP": "group",
}
MEASURES = frozenset({"DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"})
FRAMING = word_set("image picture photo video frame scene view shot background foreground camera")
"""What a caption says of itself, which is not in the world."""
VAGUE = word_set("thing way kind sort bit one something anything nothing everything fact time stuff")
SIDES = word_set("front top side middle back edge bottom center centre left right")
"""In "in front of the house" the thing is the house."""


@dataclass(frozen=True)
class EntityMention:
    name: str
    """Without its article and adjectives, so that "a brown dog" and "the dog" are one."""
    head: str
    type: EntityType
    proper: bool = False
    plural: bool = False
    definite: bool = False
    qualities: tuple[str, ...] = ()

    @property
    def animate(self) -> bool:
        return self.type in ("person", "group") or self.head.partition("_")[0] in ANIMALS


async def parse_texts(models: Models, texts: Sequence[str]) -> list[Parse]:
    """The parser takes person_a for an adjective, so it is shown a common name in its place."""
    parses = await models.parse([STABLE_NAME.sub(PLACEHOLDER_NAME, text) for text in texts])
    return [_restored(parse, text) for parse, text in zip(parses, texts, strict=True)]


def _restored(parse: Parse, text: str) -> Parse:
    names, lost = {}, 0
    for name in STABLE_NAME.finditer(text):
        names[name.start() - lost] = name[0]
        lost += len(name[0]) - len(PLACEHOLDER_NAME)
    tokens = (replace(t, text=names[t.offset], lemma=names[t.offset]) if t.offset in names else t for t in parse.tokens)
    return replace(parse, tokens=tuple(tokens))


def mention_at(parse: Parse, token: Token) -> EntityMention | None:
    """The thing whose noun this is, if it names one."""
    head = token.lemma.lower()
    stable = "_" in token.text
    if not stable and head not in PEOPLE:
        lot_of = head == "lot" and not parse.children(token, "compound")
        if token.pos not in ("NOUN", "PROPN") or token.entity in MEASURES or head in VAGUE | SIDES or lot_of:
            return None
    if not token.text[:1].isalnum():
        return None
    proper = stable or (token.pos == "PROPN" and token.text[:1].isupper())
    plural = token.tag in ("NNS", "NNPS") and not stable
    last = token.text if proper else token.text.lower() if plural else head
    compounds = [] if stable else [t.text if proper else t.text.lower() for t in parse.children(token, "compound")]
    kind = type_of(head, plural)
    if proper and not stable:
        # A bare name that the parser could not type is most often a person's.
        bare = not token.entity and not parse.children(token, "det", "compound") and token.dep == "nsubj"
        kind = NAMED_TYPES.get(token.entity, "person" if bare else kind)
    return EntityMention(
        name=" ".join([*compounds, last]),
        head=head,
        type=kind,
        proper=proper,
        plural=plural,
        definite=any(t.lemma.lower() in ("the", "this", "that") for t in parse.children(token, "det")),
        qualities=tuple(t.text.lower() for t in parse.children(token, "amod")),
    )


def type_of(noun: str, plural: bool = False) -> EntityType:
    noun = noun.partition("_")[0]
    if noun in GROUPS or (plural and noun in PEOPLE):
        return "group"
    return "person" if noun in PEOPLE else "place" if noun in PLACES else "object"


def antecedent(pronoun: str, candidates: Sequence[EntityMention]) -> EntityMention | None:
    """Sure only where exactly one of the things just spoken of agrees with the pronoun."""
    agreeing = {mention.name: mention for mention in candidates if _agrees(pronoun.lower(), mention)}
    return next(iter(agreeing.values())) if len(agreeing) == 1 else None


def _agrees(pronoun: str, mention: EntityMention) -> bool:
    if pronoun in ("he", "him"):
        return mention.type == "person" and mention.head not in WOMEN
    if pronoun in ("she", "her"):
        return mention.type == "person" and mention.head not in MEN
    if pronoun == "it":
        return mention.type == "object" and not mention.plural
    return pronoun in ("they", "them") and (mention.plural or mention.type == "group")
