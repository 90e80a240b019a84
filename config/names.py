"""A name goes into ids, paths, topics and metric labels. A title is what people read, in any script."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import Annotated, Any, TypeVar

from anyascii import anyascii
from pydantic import AfterValidator

from framelore.config.pasted import as_typed

T = TypeVar("T")

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
NAME_CHARACTERS = 60
"""Of the 64 that a name may have. The rest is for its number."""
MAX_TITLE_CHARACTERS = 80


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError("a name has 1 to 64 letters, digits, '-' or '_', and starts with a letter or digit")
    return name


def check_title(text: str) -> str:
    title = unicodedata.normalize("NFC", as_typed(text))
    if not 0 < len(title) <= MAX_TITLE_CHARACTERS or any(unicodedata.category(one) in ("Cc", "Cs") for one in title):
        raise ValueError(f"a name has 1 to {MAX_TITLE_CHARACTERS} printable characters")
    # An address that was put in the wrong field would show its password everywhere.
    if "/" in title or "\\" in title:
        raise ValueError("a name has no '/' or '\\'")
    return title


def check_name_or_title(text: str) -> str:
    """What is one plain word and still no name, such as a.srt or _x, is a slip and no title."""
    return check_name(text) if re.fullmatch(r"[\w.-]*", text, re.ASCII) else check_title(text)


def _check_place(text: str) -> str:
    name = check_title(text)
    if not (name[0].isalnum() and all(unicodedata.category(one)[0] in "LMN" or one in " -_'" for one in name)):
        raise ValueError("a name has only letters, digits, spaces, apostrophes, '-' and '_'")
    return name


@lru_cache(4096)
def name_key(text: str) -> str:
    """The same for names that a person takes for one: Front door, front_door and FRONT-DOOR."""
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFKC", as_typed(text)).casefold()))


class ByName(dict[str, T]):
    """A name that it lacks is also tried in another case, since one question may span a `Door` and a `door`."""

    def spelt(self, name: object) -> str | None:
        """As it is a key here."""
        if not isinstance(name, str):
            return None
        return name if super().__contains__(name) else next((k for k in self if name_key(k) == name_key(name)), None)

    def __contains__(self, name: object) -> bool:
        return self.spelt(name) is not None

    def __missing__(self, name: str) -> T:
        if (key := self.spelt(name)) is None:
            raise KeyError(name)
        return self[key]

    def get(self, name: str, default: Any = None, /) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


def names_from(text: str) -> Iterator[str]:
    """A name for any text, and then the same with 2, 3 and so on."""
    base = re.sub(r"[^A-Za-z0-9_-]+", "-", anyascii(text)).lstrip("-_")[:NAME_CHARACTERS].rstrip("-_") or "stream"
    yield base
    for number in count(2):
        yield f"{base[: 63 - len(str(number))]}-{number}"


def names_for(title: str) -> Iterator[str]:
    """Those that a stream with this title may get."""
    return map(str.lower, names_from(title))


Name = Annotated[str, AfterValidator(check_name)]
Title = Annotated[str, AfterValidator(check_title)]
NameOrTitle = Annotated[str, AfterValidator(check_name_or_title)]
Place = Annotated[str, AfterValidator(_check_place)]
"""Of a zone, a line or a direction. It is said in questions, and is part of ids."""
