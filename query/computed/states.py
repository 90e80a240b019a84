"""Answers about taught states, from their stored intervals."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from framelore.memory.states.history import UNKNOWN, ZoneState
from framelore.memory.types.terms import words
from framelore.query.computed.state_history import StateHistory, StateInterval
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS, TOLERATED_GAP_SHARE
from framelore.query.types.context import Citation, QueryContext, Result, yes_or_no
from framelore.query.types.query import StateAsk
from framelore.query.types.sentences import sentence, tell_duration, tell_list, tell_times


async def taught_state(context: QueryContext) -> Result:
    ask = context.query.state
    assert ask
    streams, name = context.window.streams, " ".join(words(ask.zone))
    if len(streams) > 1:
        return _unknown(f"{context.tell_streams(streams)} each have a zone named {ask.zone}. Say which stream you mean")
    if len(ask.taught) < 2:
        return _unknown(f"only “{ask.taught[0]}” has been taught for the {name}. Teach a second state first")
    return _StateAnswer(context, ask, await StateHistory.read(context, streams[0], ask.zone)).answer()


class _StateAnswer:
    def __init__(self, context: QueryContext, ask: StateAsk, history: StateHistory) -> None:
        self._context, self._query, self._window = context, context.query, context.window
        self._ask = ask
        self._history = history
        self._stream = context.window.streams[0]
        name = " ".join(words(ask.zone))
        # "The bins is out" would not agree.
        self._it = f"the zone {name}" if name.endswith("s") else f"the {name}"
        self._state = tell_list(ask.states, "or")
        self._became = "changed" if ask.states == ask.taught else f"changed to {self._state}"

    def answer(self) -> Result:
        query, ask, window = self._query, self._ask, self._window
        if query.now:
            return self._at(window.until)
        if query.operation == "describe" or (query.operation == "exists" and not ask.change):
            if query.moment and query.since and query.until:
                middle = (query.since.timestamp() + query.until.timestamp()) / 2
                return self._at(min(middle, window.at) if query.since.timestamp() <= window.at else middle)
            if window.since == window.until and not (query.since or query.until):
                return self._at(window.until)
        if query.operation == "describe":
            return self._shares()
        if query.operation == "exists" and query.throughout:
            return self._throughout()
        intervals = self._history.within(ask.states, ask.change and (query.ago or query.operation != "duration"))
        intervals = [interval for interval in intervals if self._lasts_as_asked(interval.held)]
        if not intervals:
            return self._none()
        if (query.occurrence or 0) > len(intervals):
            return _unknown(f"I saw that only {tell_times(len(intervals))}", *_cited(intervals))
        by_operation = {"duration": self._ago if query.ago else self._duration, "when": self._when}
        result = by_operation.get(query.operation, self._how_often)(intervals)
        return replace(result, rows=[_row(interval.held) for interval in intervals])

    def _at(self, time: float) -> Result:
        query, held, is_now = self._query, self._history.at(time), time == self._window.at
        when = "now" if is_now else f"at {self._time(time)}"
        if not held:
            return _unknown(f"I can't tell how {self._it} {'is' if is_now else 'was'} {when}: I wasn't following it")
        seen = Citation(self._stream, time, time, "state", held.text)
        if held.state == UNKNOWN:
            return _unknown(f"I can't tell: {when}, {self._it} {'is' if is_now else 'was'} like no example", seen)
        interval = next(one for one in reversed(self._history.intervals()) if one.held.start <= time)
        began, lasted, fits = _cited([interval])[0], time - interval.held.start, held.state in self._ask.states
        since = f"since {'' if interval.seen_to_begin else 'at least '}{self._time(interval.held.start)}"
        fact = f"{self._it} is {held.state}, {since}" if is_now else f"{self._it} was {held.state} {when}"
        shown = (seen, began) if self._context.resources.footage.shows(self._stream, time) else (began,)
        if query.operation == "describe":
            options = [words(option) for option in self._context.question.options or ()]
            choice = options.index(own) if (own := words(held.state)) in options else None
            return Result(sentence(fact), choice=choice, citations=shown)
        if query.operation == "exists" and not (fits and (query.longer_than or query.shorter_than)):
            return yes_or_no(fits, fact, shown)
        if not fits:
            return _unknown(f"{self._it} is not {self._state}. It is {held.state}, {since}", *shown)
        length = f"{'' if interval.seen_to_begin else 'at least '}{tell_duration(lasted)}"
        fact = f"{self._it} has been {held.state} for {length}, since {self._time(interval.held.start)}"
        if query.operation != "exists":
            seconds = round(lasted, 1) if query.operation == "duration" else None
            return Result(sentence(fact), value=seconds, citations=(began, seen))
        if not interval.seen_to_begin and lasted <= (query.longer_than or query.shorter_than or 0):
            return _unknown(f"I can't be sure: {fact}", began)
        return yes_or_no(self._lasts_as_asked(replace(interval.held, end=time)), fact, (began, seen))

    def _shares(self) -> Result:
        intervals = self._history.within(self._ask.taught, changes=False)
        totals = {state: _seconds([one for one in intervals if one.held.state == state]) for state in self._ask.taught}
        if not intervals:
            return _unknown(f"I wasn't following {self._it} at that time")
        shares = tell_list([f"{state} for {tell_duration(seconds)}" for state, seconds in totals.items() if seconds])
        return self._noted(f"{self._it} was {shares}", None, intervals)

    def _throughout(self) -> Result:
        others = self._history.within([one for one in self._ask.taught if one not in self._ask.states], changes=False)
        if not others:
            return self._absence(f"{self._it} was {self._state} the whole time", True)
        return yes_or_no(
            False, f"{self._it} was {others[0].held.state} {self._context.tell_span(others[0].held)}", _cited(others)
        )

    def _none(self) -> Result:
        query = self._query
        happened = f"never {self._became}" if self._ask.change else f"was never {self._state}"
        length = " for such a length of time" if query.longer_than or query.shorter_than else ""
        values: dict[str, bool | int] = {"exists": query.negated, "count": 0, "duration": 0}
        dated = " in that time" if query.since or query.until else ""
        return self._absence(f"{self._it} {happened}{length}{dated}", values.get(query.operation))

    def _how_often(self, intervals: Sequence[StateInterval]) -> Result:
        starts = self._context.tell_moments([(self._stream, interval.held.start) for interval in intervals])
        happened = self._became if self._ask.change else f"was {self._state}"
        fact = f"{self._it} {happened} {tell_times(len(intervals))}, {'' if self._ask.change else 'starting '}{starts}"
        if self._query.operation == "count":
            return self._noted(fact, len(intervals), intervals)
        return yes_or_no(not self._query.negated, fact, _cited(intervals))

    def _when(self, intervals: Sequence[StateInterval]) -> Result:
        interval, which = self._chosen(intervals)
        held = interval.held
        if not self._ask.change:
            going_on = held.end == self._window.at
            fact = f"{self._it} has been {held.state} since {self._time(held.start)}" if going_on else ""
            fact = fact or f"{self._it} was {which}{held.state} {self._context.tell_span(interval.held)}"
        elif held.start - interval.after > NOTABLE_GAP_SECONDS and self._time(interval.after) != self._time(held.start):
            between = f"between {self._time(interval.after)} and {self._time(held.start)}"
            fact = f"{self._it} {which}changed to {held.state} {between}"
        else:
            fact = f"{self._it} {which}changed to {held.state} at {self._time(held.start)}"
        if len(intervals) > 1 and not (self._query.occurrence or self._query.extreme):
            fact += f". That is one of {len(intervals)} times"
        return self._noted(fact, None, [interval, *(other for other in intervals if other is not interval)])

    def _ago(self, intervals: Sequence[StateInterval]) -> Result:
        interval, which = self._chosen(intervals)
        held = interval.held
        time, happened = (held.start, f"{which}changed to") if self._ask.change else (held.end, f"was {which.strip()}")
        seconds = self._window.at - time
        fact = f"{self._it} {happened.strip()} {held.state} {tell_duration(seconds)} ago, at {self._time(time)}"
        return self._noted(fact if seconds else f"{self._it} is {held.state} now", round(seconds, 1), [interval])

    def _duration(self, intervals: Sequence[StateInterval]) -> Result:
        query, which = self._query, ""
        if query.occurrence or query.extreme in ("longest", "shortest"):
            interval, which = self._chosen(intervals)
            intervals = [interval]
        spread = (
            self._context.tell_span(intervals[0].held)
            if len(intervals) == 1
            else f"in all, over {len(intervals)} spells"
        )
        fact = f"{self._it} was {which}{self._state} for {tell_duration(_seconds(intervals))} {spread}"
        return self._noted(fact, round(_seconds(intervals), 1), intervals)

    def _chosen(self, intervals: Sequence[StateInterval]) -> tuple[StateInterval, str]:
        """Unless the question says, a camera's latest is meant, and a recording's first."""
        query = self._query
        if query.extreme in ("longest", "shortest"):
            return (max if query.extreme == "longest" else min)(intervals, key=lambda one: _seconds([one])), ""
        if query.occurrence and query.occurrence > 1:
            return intervals[query.occurrence - 1], ""
        is_last = query.occurrence == -1 or (not query.occurrence and self._context.extents[self._stream].live)
        return intervals[-is_last], "" if len(intervals) == 1 else "last " if is_last else "first "

    def _absence(self, claim: str, value: bool | int | None) -> Result:
        """What rests on not having seen a thing stands only where little went unseen."""
        window, intervals = self._window, self._history.within(self._ask.taught, changes=False)
        if not intervals:
            return _unknown(f"I wasn't following {self._it} at that time")
        if self._history.unknown_seconds() > TOLERATED_GAP_SHARE * (window.until - window.since) and self._note():
            return _unknown(f"I can't be sure.{self._note()} Otherwise, {claim}", *_cited(intervals[-1:]))
        told = f"{'yes' if value else 'no'}, {claim}" if isinstance(value, bool) else claim
        return replace(self._noted(told, value, intervals[-1:]), known=value is not None)

    def _noted(self, fact: str, value: bool | float | None, intervals: Sequence[StateInterval]) -> Result:
        return Result(sentence(fact) + self._note(), value=value, citations=_cited(intervals))

    def _note(self) -> str:
        unknown = self._history.unknown_seconds()
        return f" Its state is unknown for {tell_duration(unknown)}." if unknown >= NOTABLE_GAP_SECONDS else ""

    def _lasts_as_asked(self, held: ZoneState) -> bool:
        query, seconds = self._query, held.end - held.start
        return (not query.longer_than or seconds > query.longer_than) and seconds < (query.shorter_than or seconds + 1)

    def _time(self, time: float) -> str:
        return self._context.tell_time(self._stream, time)


def _unknown(reason: str, *citations: Citation) -> Result:
    return Result(sentence(reason), known=False, citations=citations)


def _cited(intervals: Sequence[StateInterval]) -> tuple[Citation, ...]:
    held = (interval.held for interval in intervals)
    return tuple(Citation(one.stream, one.start, one.end, "state", one.text, one.picture) for one in held)


def _seconds(intervals: Sequence[StateInterval]) -> float:
    return sum(interval.held.end - interval.held.start for interval in intervals)


def _row(held: ZoneState) -> dict[str, object]:
    time, seconds = datetime.fromtimestamp(held.start, UTC).isoformat(), round(held.end - held.start, 1)
    return {"stream": held.stream, "zone": held.zone, "state": held.state, "time": time, "duration": seconds}
