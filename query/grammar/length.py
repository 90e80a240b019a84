"""How much of a user's text is read, and where."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

import regex

from framelore.config.errors import InputError
from framelore.query.types.messages import MAX_QUESTION_CHARACTERS

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

MAX_WORDS_AND_MARKS = 1200
"""The longest question, if it is prose, has 800 to 1,100."""
MAX_CHARACTERS = 2 * MAX_QUESTION_CHARACTERS
"""A follow-up takes words from the question before it, and could else grow with each turn."""
WORD_OR_MARK = regex.compile(r"[\p{L}\p{N}\p{M}]+|\S")

# Each busy thread takes turns with the event loop, and the loop's own pool is needed for recording.
_reader = ThreadPoolExecutor(1, "reading")


class TooLong(InputError):
    pass


def check_length(text: str, what: str = "That is") -> None:
    if len(text) > MAX_CHARACTERS or len(WORD_OR_MARK.findall(text, concurrent=False)) > MAX_WORDS_AND_MARKS:
        most = f"{MAX_WORDS_AND_MARKS} words and punctuation marks, in {MAX_CHARACTERS} characters"
        raise TooLong(f"{what} too long: I read at most {most}.")


async def off_loop(read: Callable[[*Ts], T], *arguments: *Ts) -> T:
    """For all that reads a user's words."""
    return await asyncio.get_running_loop().run_in_executor(_reader, read, *arguments)
