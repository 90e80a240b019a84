"""Matches words against sentence templates. A template accounts for every word, or does not match.

The notation is at the head of rules/sentences.txt.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

Slots = tuple[tuple[str, Any], ...]
Match = tuple[int, Slots]
"""Where it ends, and what it means."""
Terminal = Callable[[int], Iterable[Match]]

MAX_MATCHES = 300
"""Of one template at one word. The earliest alternatives are kept."""
PIECE = re.compile(r"\{[^}]*\}|<[^>]*>|[()\[\]|*]|[^\s()\[\]|*{<]+")
WORD = re.compile(r"\"[^\"]+\"|“[^”]+”|(?<!\w)'[^']+'(?!\w)|\w+?(?=n't\b)|n't\b|'\w+|\w+(?:[.:]\d+)*|[,:]")


@dataclass(frozen=True, eq=False)
class Node:
    kind: str
    value: Any = None
    parts: tuple["Node", ...] = ()


@dataclass(frozen=True)
class Templates:
    rules: dict[str, Node]
    words: frozenset[str]
    """Every form of every word in them."""
    bases: dict[str, str]


def split(text: str) -> list[str]:
    """A quotation is one word."""
    return WORD.findall(text.replace("’", "'"))


@cache
def forms(word: str) -> frozenset[str]:
    """Of a verb or a noun. It makes more than English has, which nobody types."""
    stem = word.removesuffix("e")
    regular = (f"{base}{ending}" for base in (stem, word + word[-1]) for ending in ("ed", "ing"))
    endings = (word + "s", word + "es", word + "ing", word[:-1] + "ies", word[:-1] + "ied")
    return frozenset([word, *regular, *endings[: 5 if word[-1] == "y" else 3], *_irregular().get(word, ())])


@cache
def _irregular() -> dict[str, list[str]]:
    return {word: rest for word, *rest in (one.split() for one in _sources()["irregular"].split("|"))}


@cache
def _sources() -> dict[str, str]:
    folder = files("framelore.query.grammar") / "rules"
    text = "\n".join((folder / name).read_text(encoding="utf-8") for name in ("sentences.txt", "words.txt"))
    return dict(re.findall(r"^(\w+) =(.*(?:\n[ \t].*)*)", re.sub(r"(?m)^\s*#.*\n", "", text), re.MULTILINE))


@cache
def templates() -> Templates:
    words: set[str] = set()
    bases: dict[str, str] = {}

    def either(pieces: Iterator[str]) -> Node:
        rows: list[list[Node]] = [[]]
        for piece in pieces:
            if piece in ")]":
                break
            if piece == "|":
                rows.append([])
            elif piece in "([":
                inner = either(pieces)
                rows[-1].append(inner if piece == "(" else Node("either", None, (inner, Node("row"))))
            elif piece == "*":
                rows[-1][-1] = Node("many", None, (rows[-1][-1],))
            elif piece[0] == "{":
                pairs = (pair.partition("=") for pair in piece[1:-1].split(","))
                rows[-1].append(Node("slots", tuple((key.strip(), value or True) for key, _, value in pairs)))
            elif piece[0] == "<":
                key, sign, name = re.findall(r"(?:(\w+)([:=]))?(@?\w+)", piece)[0]
                rule = Node("terminal" if name[0] == "@" else "rule", name.lstrip("@"))
                rows[-1].append(Node("nest" if sign == ":" else "text", key, (rule,)) if key else rule)
            elif piece[0] == "@":
                rows[-1].append(Node("terminal", piece[1:]))
            else:
                rows[-1].append(Node("word", forms(piece[:-1]) if piece[-1] == "+" else {piece}))
                words.update(rows[-1][-1].value)
                bases.update(dict.fromkeys(rows[-1][-1].value, piece[:-1]) if piece[-1] == "+" else {})
        parts: list[Node] = []
        for node in (row[0] if len(row) == 1 else Node("row", None, tuple(row)) for row in rows):
            # Words side by side are looked up at once.
            is_run = parts and parts[-1].kind == node.kind == "word"
            parts.append(Node("word", parts.pop().value | node.value) if is_run else node)
        return Node("either", None, tuple(parts)) if parts[1:] else parts[0]

    rules = {name: either(iter(PIECE.findall(source))) for name, source in _sources().items() if name != "irregular"}
    return Templates(rules, frozenset(words), bases | {base: base for base in bases.values()})


class Matcher:
    def __init__(self, words: Sequence[str], terminals: Mapping[str, Terminal]) -> None:
        self._typed = words
        self._words = [word.lower() for word in words]
        self._terminals = terminals
        self._rules = templates().rules
        self._known: dict[tuple[Node, int], list[Match]] = {}

    def whole(self, rule: str) -> list[Slots]:
        """Each reading of all the words, the likeliest first."""
        return [slots for end, slots in self.at(rule, 0) if self._skip(end) == len(self._words)]

    def at(self, rule: str, start: int) -> list[Match]:
        return self._match(self._rules[rule], start)

    def _skip(self, at: int) -> int:
        return self._skip(at + 1) if self._words[at : at + 1] in ([","], [":"]) else at

    def _match(self, node: Node, at: int) -> list[Match]:
        if node.kind == "word":
            at = self._skip(at)
            return [(at + 1, ())] if at < len(self._words) and self._words[at] in node.value else []
        if (node, at) not in self._known:
            self._known[node, at] = list(dict.fromkeys(self._find(node, at)))[:MAX_MATCHES]
        return self._known[node, at]

    def _find(self, node: Node, at: int) -> Iterable[Match]:
        match node.kind:
            case "either":
                return (one for part in node.parts for one in self._match(part, at))
            case "row":
                found: list[Match] = [(at, ())]
                for part in node.parts:
                    found = [(end, had + new) for start, had in found for end, new in self._match(part, start)]
                    if not (found := list(dict.fromkeys(found))[:MAX_MATCHES]):
                        break
                return found
            case "many":
                first = [one for one in self._match(node.parts[0], at) if one[0] > at]
                return [*((end, had + new) for start, had in first for end, new in self._match(node, start)), (at, ())]
            case "slots":
                return [(at, node.value)]
            case "rule":
                return self._match(self._rules[node.value], at)
            case "terminal":
                return self._terminals[node.value](self._skip(at))
            case "nest":
                return ((end, ((node.value, slots),)) for end, slots in self._match(node.parts[0], at))
        inner = self._match(node.parts[0], at)
        return ((end, (*slots, (node.value, " ".join(self._typed[self._skip(at) : end])))) for end, slots in inner)
