"""Results become the Answer, with its evidence and its gaps."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from framelore.query.computed.absence import missed
from framelore.query.tools.coverage import unwatched
from framelore.query.tools.evidence import to_evidence
from framelore.query.types.context import Asking, QueryContext, Result
from framelore.query.types.messages import Answer, AskedWindow, Gap, Question
from framelore.query.types.sentences import MAX_SUMMARY_WORDS, MAX_WORDS, shorten

MAX_EVIDENCE = 12
MAX_ROWS = 500
MAX_GAPS = 50


async def compose(question: Question, contexts: Sequence[Asking], results: Sequence[Result], note: str) -> Answer:
    """The note ends the text, whatever else is cut."""
    result = _join(results)
    is_long = any(not isinstance(one, QueryContext) or one.query.is_summary for one in contexts)
    room = (MAX_SUMMARY_WORDS if is_long else MAX_WORDS) - len(note.split())
    answer = Answer(
        id=question.id,
        question=question.question,
        status="answered" if result.known else "unknown",
        answer=f"{shorten(result.text, max(room, MAX_WORDS // 2))} {note}".strip(),
        value=result.value if result.known else None,
        choice=result.choice,
        confidence=round(result.confidence, 2) if result.known else 0,
        method=result.method or question.method,
        route=result.route or None,
    )
    if result.rows is not None:
        answer.rows, answer.total = list(result.rows[:MAX_ROWS]), len(result.rows)
    if not contexts:
        return answer
    context = contexts[0]
    answer.frames_used, at = sum(len(one.frames_seen) for one in contexts), context.window.at
    answer.window = AskedWindow(start=_utc(context.window.since), end=_utc(context.window.until))
    citations = [replace(one, end=min(one.end, at)) for one in dict.fromkeys(result.citations) if one.start <= at]
    answer.evidence = [to_evidence(one, context.extents, context.resources) for one in citations[:MAX_EVIDENCE]]
    lacking = await (
        missed(context, context.query.sense) if isinstance(context, QueryContext) else unwatched(context, None)
    )
    gaps = [(gap.stream, gap.sense, gap.start, gap.end, str(gap.gap)) for gap in result.gaps or lacking]
    gaps += [(stream, "sight", start, end, "expired") for stream, start, end in result.expired]
    gaps += {(one.stream, one.sense, one.start, one.end, "waiting") for own in results for one in own.waiting}
    answer.gaps = [
        Gap(stream=stream, sense=sense, start=_utc(start), end=_utc(end), reason=reason)
        for stream, sense, start, end, reason in sorted(gaps, key=lambda gap: gap[2] - gap[3])[:MAX_GAPS]
    ]
    answer.gaps.sort(key=lambda gap: gap.start)
    return answer


def _join(results: Sequence[Result]) -> Result:
    """The answers to questions that were asked in one message."""
    known = [result for result in results if result.known]
    if len(results) == 1 or not known:
        return results[0]
    values = [result.value for result in known if result.value is not None]
    all_yes_no = values and all(isinstance(value, bool) for value in values)
    return replace(
        known[0],
        text=" ".join(dict.fromkeys(result.text for result in results)),
        value=(None if len(known) < len(results) and all(values) else all(values))
        if all_yes_no
        else next(iter(values), None),
        confidence=min(result.confidence for result in known),
        citations=tuple(citation for result in known for citation in result.citations),
        expired=tuple(interval for result in results for interval in result.expired),
    )


def failure(question: Question, cause: str, bad_input: bool) -> Answer:
    return Answer(
        id=question.id, question=question.question, status="error", answer=cause, error=cause,
        bad_input=bad_input, method=question.method,
    )  # fmt: skip


def _utc(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)
