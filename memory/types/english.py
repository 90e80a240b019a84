"""Counts, plurals, articles and lists, for the sentences that memory and answers write."""

from collections.abc import Sequence

from num2words import num2words

LARGEST_SPELT = 12
IRREGULAR_PLURALS = {
    "person": "people", "man": "men", "woman": "women", "child": "children", "mouse": "mice", "knife": "knives",
    "sheep": "sheep", "skis": "skis", "scissors": "scissors", "passerby": "passers-by", "postman": "postmen",
}  # fmt: skip


def tell_all(items: Sequence[str], word: str) -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def tell_number(count: int) -> str:
    return "no" if count == 0 else num2words(count) if count <= LARGEST_SPELT else str(count)


def tell_count(count: int, noun: str) -> str:
    """Such as "no cars", "one person" or "14 people"."""
    return f"{tell_number(count)} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    before, space, last = noun.rpartition(" ")
    if last in IRREGULAR_PLURALS:
        return before + space + IRREGULAR_PLURALS[last]
    if last.endswith("y") and last[-2:-1] not in "aeiou":
        return noun[:-1] + "ies"
    return noun + ("es" if last.endswith(("s", "x", "ch", "sh")) else "s")


def with_article(noun: str) -> str:
    return f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"
