"""When a watch would have fired in the stored past."""

from framelore.config.watches import WatchSettings
from framelore.memory.types.window import Window
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Resources
from framelore.query.watches.evaluator import WatchEvaluator
from framelore.query.watches.transitions import Transition, WatchProgress

MAX_CONFIRMATIONS = 25
"""Second looks that need a model, for each stream. Each takes up to a second. Past them, the records stand."""


async def backtest(
    name: str, watch: WatchSettings, condition: Condition, resources: Resources, window: Window
) -> list[Transition]:
    """By time. An occurrence that is open at the window's end has no end."""
    transitions = []
    for stream, extent in (await resources.store.extents()).items():
        if all(stream in streams for streams in (window.streams, condition.streams) if streams):
            progress = WatchProgress(since=max(window.since, extent.start))
            evaluator = WatchEvaluator(
                name, watch, condition, stream, resources, progress, MAX_CONFIRMATIONS, backtest=True
            )
            until = min(window.until, window.at, extent.end)
            transitions += await evaluator.check(until, is_last=until == extent.end and not extent.live)
    return sorted(transitions, key=lambda transition: transition.time)
