"""One watch on one stream: turns the intervals of its condition into occurrences, each reported once."""

from dataclasses import replace
from math import inf

from framelore.config.watches import WatchSettings
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import Coverage
from framelore.memory.types.window import Window
from framelore.query.grammar.times.hours import read_hours
from framelore.query.tools.activity import UNNAMED, Untracked
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Citation, Resources
from framelore.query.watches.changes import Changes
from framelore.query.watches.confirmation import Confirmer
from framelore.query.watches.departures import Departures, Disappearance
from framelore.query.watches.halts import Lingering, Stops
from framelore.query.watches.intervals import EDGE_SECONDS, Interval, Signal, carry_over, seconds_within
from framelore.query.watches.messages import tell_start
from framelore.query.watches.pictures import PictureSignal
from framelore.query.watches.presence import Arrivals, Headcount, Presence, Vacancy
from framelore.query.watches.senses import obstacle
from framelore.query.watches.served.standing import StandingQuestion
from framelore.query.watches.speech import SpeechSignal, VoiceSignal
from framelore.query.watches.states import States
from framelore.query.watches.transitions import Occurrence, Transition, WatchProgress

LATE_SECONDS = 60.0
"""How long after its time a record may be stored and still fire. A passage of speech takes up to 30."""
CONTEXT_SECONDS = 60.0
"""How much is read before that, to tell what is new from what goes on."""
MAX_LAG_SECONDS = 600.0
"""How far a sense may fall behind the stream's newest time and still be waited for."""
STRIDE_SECONDS = 3 * 3600.0
"""The most that is read at once when catching up."""
SAVE_SECONDS = 600.0
"""How stale the saved progress may get. That much is read again after a restart."""
TOGETHER_SECONDS = 2.0
"""Those who come or go within this of one another are one occurrence."""
RETRY_SECONDS = (0.5, 60.0)
"""The shortest and the longest wait for another second look, after one that said no."""

SIGNALS: dict[str, type[Signal]] = {
    **dict.fromkeys(("arrives", "passes"), Arrivals),
    **dict.fromkeys(("present", "still", "moves"), Presence),
    **dict.fromkeys(("absent", "no arrival", "no movement"), Vacancy),
    **dict.fromkeys(("says", "topic", "exact"), SpeechSignal),
    **dict.fromkeys(("speech", "silence"), VoiceSignal),
    **dict.fromkeys(("state", "change"), States),
    **dict.fromkeys(("left", "taken", "left or taken"), Changes),
    "stops": Stops,
    "lingers": Lingering,
    "count": Headcount,
    "leaves": Departures,
    "gone": Disappearance,
    "shows": PictureSignal,
    "question": StandingQuestion,
}


class WatchEvaluator:
    """At most one occurrence is open. In an outage it stays open, since nothing is seen to end it."""

    def __init__(
        self,
        name: str,
        watch: WatchSettings,
        condition: Condition,
        stream: str,
        resources: Resources,
        progress: WatchProgress,
        looks: float = inf,
        backtest: bool = False,
    ) -> None:
        """`looks` bounds the second looks that need a model. In a `backtest`, what was backfilled fires too."""
        self._backtest = backtest
        self.progress = progress
        """Changes only when it must be saved again."""
        self.updates = watch.updates
        condition = condition.on(stream)
        self._name, self._stream, self._condition, self._resources = name, stream, condition, resources
        self._cooldown = watch.cooldown_seconds
        self._hours = read_hours(condition.hours) if condition.hours else None
        look = Confirmer(stream, resources, looks)
        self._signal = SIGNALS[condition.kind](condition, stream, resources, look, progress.since)
        self._state = progress
        """It runs ahead of the saved progress."""
        self._checked = self._settled = max(progress.since, progress.checked or -inf)
        """The last check's time, and how far the watch's own sense had got by then."""
        self._is_warm = False
        self._intervals: list[Interval] = []
        self._retries: dict[float, float] = {}
        """When to look again, by the start of the interval."""
        self._pending: list[Transition] = []

    @property
    def active(self) -> bool:
        return self.progress.open is not None

    async def check(self, now: float, is_last: bool = False) -> list[Transition]:
        """`now` is the stream's own newest time. After a ModelError, the next check reports what this one found."""
        if obstacle(self._condition, self._resources.settings.stream(self._stream)):
            return self.end(now)
        if now >= self._checked:
            turns = self._resources.modes.turns(self._condition.modes, self._checked, now)
            for stop in sorted({*turns, *await self._checkpoints(now)}):
                self._signal.is_last = is_last and stop == now
                await self._advance(stop)
        return self._flush()

    def end(self, now: float) -> list[Transition]:
        """The watch was switched off or removed, or its stream paused. If it goes on, it begins anew."""
        if self._state.open:
            self._pending.append(self._state.open.end(self._stream, now))
            self._state = self._state.ended(now)
        return self._flush()

    def hand_on(self) -> list[Transition]:
        """Bring `progress` up to date, for an evaluator that goes on from it."""
        return self._flush(is_due=True)

    def _flush(self, is_due: bool = False) -> list[Transition]:
        transitions, self._pending = self._pending, []
        if is_due or transitions or self._settled - (self.progress.checked or self.progress.since) >= SAVE_SECONDS:
            self.progress = self._state.model_copy(update={"checked": self._settled})
        return transitions

    async def _checkpoints(self, now: float) -> list[float]:
        if now - self._checked <= STRIDE_SECONDS:
            return [now]
        stops = [self._checked]
        ranges = await self._resources.store.read(Coverage, Window((self._stream,), self._checked, now))
        for end in sorted(time_range.end for time_range in ranges):
            if stops[-1] + STRIDE_SECONDS <= end < now:
                stops.append(end)
        return [*stops[1:], now]

    async def _advance(self, now: float) -> None:
        oldest = self._settled - LATE_SECONDS
        since = oldest - CONTEXT_SECONDS - (0 if self._is_warm else self._condition.seconds)
        report = await self._signal.scan(Window((self._stream,), since, now, now))
        intervals = carry_over(report.intervals, self._intervals, since + CONTEXT_SECONDS)
        intervals = intervals if self._backtest else await self._without_backfilled(intervals, since, now)
        observed = [(since, now)] if self._signal.by_clock else report.watched
        self._follow_retraction(intervals, now)
        for interval in intervals:
            await self._take(interval, observed, oldest)
        self._end_if_over(intervals, observed, now)
        self._end_if_disarmed(now)
        self._retries = {one.start: self._retries[one.start] for one in intervals if one.start in self._retries}
        self._intervals, self._is_warm, self._checked = intervals, True, now
        self._settled = max(self._settled, now - MAX_LAG_SECONDS, *(end for _, end in report.watched))

    async def _without_backfilled(self, intervals: list[Interval], since: float, now: float) -> list[Interval]:
        """What was seen late is no news. It only counts towards how long something has lasted that still goes on."""
        stored = await self._resources.store.skim(Coverage, Window((self._stream,), since, now)) if intervals else []
        late = IntervalSet((one.start, one.end) for one in stored if one.backfill in ("stored", "done"))

        def is_late(one: Interval) -> bool:
            due = one.start + self._condition.seconds
            if self._signal.each_fires:
                # A gap in the midst of a long wait must not cost the alert at its end.
                return late.touches(one.start, one.start) or late.touches(due, due)
            return not one.ongoing and late.touches(one.start, due)

        return [replace(one, may_fire=False) if is_late(one) else one for one in intervals]

    def _follow_retraction(self, intervals: list[Interval], now: float) -> None:
        """The sighting that an activity became is the same occurrence, though it may begin later."""
        state = self._state
        if not state.activity or state.fired is None or state.held is None:
            return
        if any(state.activity in interval.keys for interval in intervals):
            return
        # After a restart `held` is as old as the saved progress, and the record that would tell more is gone.
        held = state.held if self._is_warm or not state.open else min(now, state.held + LATE_SECONDS)
        self._state, reach = state.model_copy(update={"held": held}), held + self._signal.grace
        if heirs := [one.start for one in intervals if one.may_fire and state.fired <= one.start <= reach]:
            self._state = state.model_copy(update={"activity": None, "fired": heirs[0], "held": held})

    async def _take(self, interval: Interval, observed: list[TimeRange], oldest: float) -> None:
        state, signal = self._state, self._signal
        due = interval.start + self._condition.seconds
        held = -inf if state.held is None else state.held
        if signal.each_fires and interval.may_fire:
            is_new = state.fired is None or due > state.fired + TOGETHER_SECONDS
            is_due = oldest <= due <= interval.end
            if is_new and is_due and self._earliest(due) == due and await self._confirmed(interval, due) is not None:
                self._open(await signal.told(interval), due, due)
                return
        if self._continues(interval, held, observed):
            self._state = state.model_copy(update={"held": max(held, interval.end)})
        elif interval.may_fire and not signal.each_fires and interval.end > held:
            due = self._earliest(max(due, held))
            if due <= interval.end and (moment := await self._confirmed(interval, due)) is not None:
                self._open(await signal.told(interval), due, moment if moment - due > TOGETHER_SECONDS else due)

    def _continues(self, interval: Interval, held: float, observed: list[TimeRange]) -> bool:
        """Whether the interval is a part of the latest occurrence."""
        signal = self._signal
        if signal.by_clock:
            # Words may be stored after their occurrence was ended.
            return interval.start < held + signal.grace and interval.end > (self._state.fired or inf)
        if not self._state.open:
            return interval.start + self._condition.seconds < held
        begins = interval.start if interval.resumed else interval.start + self._condition.seconds
        is_long_enough = begins <= interval.end or interval.resumed
        slack = signal.grace + EDGE_SECONDS * interval.resumed
        return is_long_enough and (begins <= held or seconds_within(observed, held, begins) < slack)

    def _end_if_over(self, intervals: list[Interval], observed: list[TimeRange], now: float) -> None:
        held = self._state.held
        if not self._state.open or held is None:
            return
        if any(interval.ongoing and self._continues(interval, held, observed) for interval in intervals):
            return
        if seconds_within(observed, held, now) > self._signal.grace:
            self._close(held)

    def _end_if_disarmed(self, now: float) -> None:
        modes, occurrence = self._resources.modes, self._state.open
        if not occurrence or (moment := modes.closing(self._condition.modes, occurrence.start)) > now:
            return
        self._pending.append(occurrence.end(self._stream, moment, f"The mode is now {modes.at(moment).mode}"))
        # A condition that still holds fires anew once the mode allows it. An earlier event may yet be stored.
        is_event = self._signal.each_fires
        self._state = self._state.model_copy(update={"open": None}) if is_event else self._state.ended(moment)

    def _earliest(self, moment: float) -> float:
        """The first time from this one at which the watch may fire."""
        state = self._state
        moment = max(moment, state.since, -inf if state.fired is None else state.fired + self._cooldown)
        while (armed := self._resources.modes.opening(self._condition.modes, moment)) < inf and self._hours:
            if (moment := self._hours.opening(armed, self._resources.settings.timezone)) == armed:
                break
        return armed

    async def _confirmed(self, interval: Interval, due: float) -> float | None:
        """The time at which a second look agreed."""
        while (moment := max(due, self._retries.get(interval.start, due))) <= interval.end:
            if self._earliest(moment) == moment and await self._signal.confirm(interval, moment):
                return moment
            self._retries[interval.start] = moment + min(max(RETRY_SECONDS[0], moment - due), RETRY_SECONDS[1])
        return None

    def _open(self, interval: Interval, due: float, moment: float) -> None:
        earlier = self._state.held if self._state.open else None
        if earlier is not None:
            self._close(min(earlier, moment))
        label = interval.sighting.label if interval.sighting else None
        occurrence = Occurrence(
            id=f"alert.{self._name}.{self._stream}.{round(due * 1000)}",
            start=moment,
            text=interval.text or tell_start(self._condition),
            label=label if label != UNNAMED else None,
            name=interval.name,
            zone=interval.zone,
            subject=interval.subject,
        )
        activity = interval.sighting.id if isinstance(interval.sighting, Untracked) else None
        update = {"open": occurrence, "fired": moment, "held": interval.end, "activity": activity}
        self._state = self._state.model_copy(update=update)
        view = Citation(self._stream, moment, moment, "frame", "the view at the time")
        citation = interval.citation or view
        # The picture to show is of the moment at which it fired.
        is_earlier = citation.start < moment - TOGETHER_SECONDS and citation.kind not in ("speech", "model")
        cited = [view, citation] if is_earlier else [replace(citation, end=max(citation.end, moment))]
        self._pending.append(occurrence.transition("start", self._stream, moment, occurrence.text, *cited))

    def _close(self, moment: float) -> None:
        if occurrence := self._state.open:
            self._state = self._state.model_copy(update={"open": None})
            self._pending.append(occurrence.end(self._stream, moment, "Over"))
