"""Which of a question's options a value or a sentence names."""

from collections.abc import Sequence

from number_parser import parse as to_digits

from framelore.memory.types.text import stem, words_of
from framelore.query.grammar.terminals import FUNCTION_WORDS

TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
NONE_WORDS = frozenset(("none", "nobody", "never", "no", "zero"))
OTHER_NUMBERS = {"once": 1, "twice": 2}
SECONDS = {"minute": 60, "hour": 3600}


def option_of_value(value: bool | float, options: Sequence[str]) -> int | None:
    words = [words_of(to_digits(option.lower())) or [""] for option in options]
    if isinstance(value, bool):
        return next((index for index, own in enumerate(words) if TRUTHS.get(own[0]) is value), None)
    numbers = {index: number for index, own in enumerate(words) if (number := _number(own)) is not None}
    # A count must be among the options. A duration is given roughly.
    slack = max(0.95, value / 4 * isinstance(value, float))
    near = [index for index, number in numbers.items() if abs(number - value) <= slack]
    return min(near, key=lambda index: abs(numbers[index] - value), default=None)


def _number(words: Sequence[str]) -> float | None:
    """A range counts as its middle, and a duration in seconds."""
    numbers = [OTHER_NUMBERS.get(word) or float(word) for word in words if word.isdecimal() or word in OTHER_NUMBERS]
    if not numbers:
        return 0 if NONE_WORDS.intersection(words) else None
    unit = next((seconds for name, seconds in SECONDS.items() if name in words or f"{name}s" in words), 1)
    beyond = 0.9 * (("more" in words or "over" in words) - ("less" in words or "fewer" in words))
    return unit * sum(numbers) / len(numbers) + beyond


def option_named(text: str, options: Sequence[str]) -> int | None:
    """The only one whose telling words all stand in the text, in their order."""
    said, own = _stems(text), [_stems(option) for option in options]
    shared = set.intersection(*map(set, own)) if own[1:] else set()
    named = []
    for index, words in enumerate(own):
        rest, telling = iter(said), [word for word in words if word not in shared] or words
        if telling and all(word in rest for word in telling):
            named.append(index)
    return named[0] if len(named) == 1 else None


def _stems(text: str) -> list[str]:
    return [stem(word) for word in words_of(to_digits(text)) if word.lower() not in FUNCTION_WORDS]
