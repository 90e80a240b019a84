"""What was missed, or has since expired or been forgotten. Not finding a thing there is no "no"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from framelore.ingest.keyframes.selector import REVISE_SECONDS
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage, KeyFrame
from framelore.memory.views.coverage import coverage
from framelore.query.grammar.focus import find_focus
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS, TOLERATED_GAP_SHARE
from framelore.query.tools.views import StreamRange
from framelore.query.types.context import QueryContext, Result


@dataclass(frozen=True)
class Loss:
    """What one sense lacks of a window, which may be nothing."""

    sense: Sense
    parts: Sequence[Coverage]
    """The window's coverage, with its gaps."""
    frameless: tuple[StreamRange, ...] = ()

    @property
    def is_notable(self) -> bool:
        return any(seconds >= NOTABLE_GAP_SECONDS for seconds in self._lengths())

    @property
    def is_too_much(self) -> bool:
        """For a "no"."""
        whole = sum(part.end - part.start for part in self.parts if part.sense == self.sense)
        return sum(self._lengths()) > TOLERATED_GAP_SHARE * whole

    @property
    def text(self) -> str:
        return f"I have no {'pictures' if self.sense == 'sight' else 'sound'} of some of that time"

    def _lengths(self) -> list[float]:
        gaps = [part.end - part.start for part in self.parts if part.gap and part.sense == self.sense]
        return gaps + [end - start for _, start, end in self.frameless]


async def find_losses(context: QueryContext, spoken: bool, tracked: bool = False) -> list[Loss]:
    """Of each sense that the question needs. What was `tracked` needs no key frames."""
    parts = await coverage(context.resources.store, context.window)
    if tracked:
        return [Loss("sight", parts)]
    if spoken or context.plan.sense == "hearing":
        return [Loss("hearing", parts)]
    settings = context.resources.settings
    gone = tuple(one for one in await without_frames(context, parts) if "key_frames" in settings.stream(one[0]).stages)
    return [Loss("sight", parts, gone), *([] if context.plan.sense == "sight" else [Loss("hearing", parts)])]


async def unless_lost(context: QueryContext, result: Result, losses: Sequence[Loss] | None = None) -> Result:
    """For what rests on stored frames or words. An absence becomes unknown where too many of those are gone."""
    plan = context.plan
    if not result.known or result.value is None or plan.now:
        return result
    focus = find_focus(context.parse, plan.yes_no)
    if result.value != (focus.claim.denied if isinstance(result.value, bool) else 0):
        return result
    lost = await why_lost(context, focus.spoken) if losses is None else _refusal(losses)
    return replace(lost, choice=result.choice) if lost else result


async def why_lost(context: QueryContext, spoken: bool) -> Result | None:
    """The answer where too much is gone of what a question needs."""
    return _refusal(await find_losses(context, spoken))


def with_loss_note(result: Result, losses: Sequence[Loss]) -> Result:
    """A sum or a list may be short by any notable loss."""
    if not (loss := next((one for one in losses if one.is_notable), None)):
        return result
    # First, since a long answer is cut at its end.
    text = f"{loss.text}, so I may have missed some. {result.text}"
    return replace(result, text=text, expired=(*result.expired, *loss.frameless))


async def without_frames(context: QueryContext, parts: Sequence[Coverage]) -> tuple[StreamRange, ...]:
    """The intervals of this coverage that were watched, and for which no key frame stands any more."""
    store, window = context.resources.store, context.window
    watched = [part for part in parts if part.sense == "sight" and not part.gap]
    found: list[StreamRange] = []
    for stream in window.streams:
        frames = await store.fields(KeyFrame, replace(window, streams=(stream,)), ["start", "end"])
        kept = [(row["start"], row["end"]) for row in frames]
        # The last may still be open, and its stored end stale.
        kept += [(start, end + REVISE_SECONDS) for start, end in sorted(kept)[-1:]]
        bare = IntervalSet((part.start, part.end) for part in watched if part.stream == stream) - IntervalSet(kept)
        found += [(stream, start, end) for start, end in bare if end - start > NOTABLE_GAP_SECONDS]
    return tuple(found)


def _refusal(losses: Sequence[Loss]) -> Result | None:
    loss = next((one for one in losses if one.is_too_much), None)
    return Result(f"I can't tell: {loss.text}.", False, expired=loss.frameless) if loss else None
