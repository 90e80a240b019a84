"""A benchmark's lettered options, with the slips that its published file has."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

USUAL_OPTIONS = 4
_LETTER = re.compile(r"\(?([A-Z])[.)]\s*")


def choices_of(entries: Sequence[str], answer: str) -> tuple[list[str], int | None]:
    """The options without letters or empty ones, and the index of the right one: None where that was empty."""
    options, right = _unlettered(_rejoined(entries)), index_of(answer)
    if right >= len(options):
        raise ValueError(f"the answer is {ascii_uppercase[right]}, but there are {len(options)} options")
    return [option for option in options if option], sum(map(bool, options[:right])) if options[right] else None


def index_of(letter: str) -> int:
    if not (match := re.fullmatch(r"\(?([A-Z])(?:[.)].*)?", letter.upper())):
        raise ValueError("answer: give the letter of an option")
    return ascii_uppercase.index(match[1])


def _rejoined(entries: Sequence[str]) -> list[str]:
    """An option that is split over two entries would move the right answer to its neighbour."""
    places = [_place(entry) for entry in entries]
    if places[1:3] == [0, 1] and not entries[0]:
        return _rejoined(entries[1:])
    options: list[str] = []
    for index, entry in enumerate(entries):
        due = len(options)
        is_surplus = due >= USUAL_OPTIONS and places[index] is None and due - 1 in places
        if options and places[index] != due and (due in places[index:] or is_surplus):
            options[-1] = f"{options[-1]} {entry}".strip()
        else:
            options.append(entry)
    return options


def _unlettered(options: list[str]) -> list[str]:
    """Only where two have their own letter, since "A. Lincoln" may be an option as it stands."""
    lettered = [_place(option) == index for index, option in enumerate(options)]
    if sum(lettered) < 2:
        return options
    return [_LETTER.sub("", option, 1) if has else option for option, has in zip(options, lettered, strict=True)]


def _place(entry: str) -> int | None:
    return ascii_uppercase.index(match[1]) if (match := _LETTER.match(entry)) else None
