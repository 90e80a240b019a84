"""A day's tokens, of which a share is kept for questions."""

import asyncio
import datetime
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog
from pydantic import BaseModel, ValidationError

from framelore.config.served import ServedSettings
from framelore.models.chat import NoReply

log = structlog.get_logger()


class Spent(BaseModel):
    day: datetime.date
    questions: int = 0
    background: int = 0


class TokenBudget:
    def __init__(self, settings: ServedSettings, file: Path, today: Callable[[], datetime.date]) -> None:
        self._settings = settings
        self._file = file
        self._today = today
        self._spent = Spent(day=today())
        self._reserved = {True: 0, False: 0}
        """What the requests under way may yet cost, by whether they are for a question."""
        self._exhausted_on: dict[bool, datetime.date] = {}
        """The last day on which a request cost more than was left, by whether it was for a question."""
        self._writing = asyncio.Lock()

    async def load(self) -> None:
        try:
            self._spent = Spent.model_validate_json(await asyncio.to_thread(self._file.read_bytes))
        except FileNotFoundError:
            pass
        except (OSError, ValidationError):
            log.warning("the token usage file can't be read; today's count starts again", path=str(self._file))

    def left(self, for_question: bool) -> int | None:
        """None where there is no budget."""
        if (daily := self._settings.daily_tokens) is None:
            return None
        spent = self._spent_today()
        share = daily if for_question else int(daily * (1 - self._settings.question_share)) - spent.background
        return max(0, min(share, daily - spent.background - spent.questions))

    def is_spent(self, for_question: bool) -> bool:
        """A budget seldom reaches zero: it is spent once what is left does not pay for a request."""
        return self._exhausted_on.get(for_question) == self._today()

    @contextmanager
    def reserve(self, tokens: int, for_question: bool) -> Iterator[None]:
        """Reserve the most that a request may cost, so that parallel ones can't overspend together."""
        if (daily := self._settings.daily_tokens) is not None:
            if tokens > (self.left(for_question) or 0):
                self._exhausted_on[for_question] = self._today()
            spent = self._spent_today()
            background = spent.background + self._reserved[False]
            if background + spent.questions + self._reserved[True] + tokens > daily:
                raise NoReply("today's token budget is spent")
            if not for_question and background + tokens > daily * (1 - self._settings.question_share):
                raise NoReply("the rest of today's token budget is kept for questions")
        self._reserved[for_question] += tokens
        try:
            yield
        finally:
            self._reserved[for_question] -= tokens

    async def spend(self, tokens: int, for_question: bool) -> None:
        spent = self._spent_today()
        if for_question:
            spent.questions += tokens
        else:
            spent.background += tokens
        if self._settings.daily_tokens is not None:
            # A cancelled question must not leave a write running outside the lock.
            await asyncio.shield(self._save())

    def _spent_today(self) -> Spent:
        if self._spent.day != self._today():
            self._spent = Spent(day=self._today())
        return self._spent

    async def _save(self) -> None:
        async with self._writing:
            try:
                await asyncio.to_thread(_replace_text, self._file, self._spent.model_dump_json())
            except OSError as error:
                log.error("the token usage file can't be written", path=str(self._file), reason=error.strerror)


def _replace_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
