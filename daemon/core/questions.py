"""What every question passes before the answerer: rate limits, the deadline and metrics."""

import time
from collections.abc import Callable

from framelore.daemon.core.metrics import Metrics
from framelore.daemon.core.parsing import BadMessage, Busy
from framelore.daemon.core.rate_limit import RateLimit
from framelore.query.admission import Overloaded
from framelore.query.answerer import Answerer
from framelore.query.types.messages import Answer, Question, Step

# This bounds memory. Which of them there is time for is settled in query/admission.py.
MAX_OPEN_QUESTIONS = 256


class Questions:
    def __init__(
        self,
        answerer: Answerer,
        metrics: Metrics,
        deadline: Callable[[Question], float] | None = None,
        per_minute: int | None = None,
    ) -> None:
        """Only a serving daemon limits the seconds that a question takes, and how many each caller asks."""
        self.deadline = deadline
        self._answerer = answerer
        self._metrics = metrics
        self._per_minute = per_minute
        self._rate = None if per_minute is None else RateLimit(per_minute, 60)
        self._open = 0

    async def ask(
        self,
        question: Question,
        on_step: Callable[[Step], None] | None = None,
        unhurried: bool = False,
        caller: str = "",
    ) -> Answer:
        """Raises Busy, unless it is `unhurried`: a replay's or a schedule's, which nobody could ask again."""
        if not unhurried:
            if self._open >= MAX_OPEN_QUESTIONS:
                raise self._shed(question, f"{MAX_OPEN_QUESTIONS} questions are open.", 1)
            self.check_rate(caller, question.id)
        started = time.monotonic()
        self._open += 1
        try:
            deadline = self.deadline(question) if self.deadline and not unhurried else None
            answer = await self._answerer.answer(question, deadline=deadline, on_step=on_step)
        except Overloaded as refusal:
            raise self._shed(question, str(refusal), refusal.seconds) from None
        finally:
            self._open -= 1
        answer.seconds = round(time.monotonic() - started, 3)
        self._metrics.questions.labels(answer.status, answer.method).inc()
        self._metrics.answer_seconds.observe(answer.seconds)
        return answer

    def check_rate(self, caller: str, question_id: object = None) -> None:
        """Counts one question against the caller's rate limit, or raises Busy."""
        if self._rate:
            if seconds := self._rate.wait(caller):
                raise Busy(f"That is over {self._per_minute} questions a minute.", seconds, question_id)
            self._rate.spend(caller)

    def refuse(self, fault: BadMessage) -> Answer:
        """The Answer to a message that was not taken as a question."""
        self._metrics.questions.labels("error", "auto").inc()
        return fault.answer()

    def _shed(self, question: Question, cause: str, seconds: int) -> Busy:
        self._metrics.dropped.labels("", "questions").inc()
        return Busy(cause, seconds, question.id)
