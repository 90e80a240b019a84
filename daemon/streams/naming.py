"""Which name a new stream gets. No two streams have names or titles that a person would take for the same."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from framelore.config.errors import Conflict, InputError
from framelore.config.names import MAX_TITLE_CHARACTERS, NAME, check_name_or_title, check_title, names_for
from framelore.config.settings import Settings


def checked_title(text: object, key: str = "title") -> str:
    """`key` is `title`, or `name` for what may be either."""
    try:
        if not isinstance(text, str):
            raise ValueError("give it as text")
        return check_title(text) if key == "title" else check_name_or_title(text)
    except ValueError as error:
        raise InputError(f"{key}: {error}.") from None


@dataclass(frozen=True)
class Naming:
    settings: Settings
    taken: Collection[str]
    """The streams that have a source, a memory or a file."""

    def name_for(self, text: str, is_title: bool = False) -> tuple[str, str | None]:
        """The stream that the text names, or else a new one. With the title, if that is yet to be stored."""
        text = checked_title(text, "title" if is_title else "name")
        if NAME.fullmatch(text) and not is_title:
            if text not in self.taken:
                self.check_free(text, text)
            return text, None
        if known := self.settings.find_stream(text, {*self.taken, *self.settings.streams}):
            return known, None
        name = next(one for one in names_for(text) if not (one in self.settings.streams or self._other(one, None)))
        return name, text

    def check_free(self, title: str, own: str) -> None:
        if other := self._other(title, own):
            raise Conflict(f"There is already a stream named {self.settings.title(other)}. Give another name.")

    def free_title(self, title: str, own: str) -> str:
        """With a number, where another stream has it."""
        numbered = (f"{title[: MAX_TITLE_CHARACTERS - 6]} {number}" if number > 1 else title for number in count(1))
        return next(one for one in numbered if not self._other(one, own))

    def _other(self, text: str, own: str | None) -> str | None:
        return next(iter(self.settings.streams_called(text, (name for name in self.taken if name != own))), None)
