"""`sweep`, after MR. Video's MapReduce: map over every scene, reduce to spans, probe each, and reduce again."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from framelore.query.grammar.focus import find_focus
from framelore.query.old.sweep_embedded import EmbeddedSweep
from framelore.query.old.sweep_served import ServedSweep
from framelore.query.old.sweep_steps import Mark, Probe, Shot, SweepSpan, shots_of
from framelore.query.tools.losses import find_losses, unless_lost, with_loss_note
from framelore.query.tools.views import report
from framelore.query.types.context import QueryContext, Result

BATCH = 32
PARALLEL = 4
"""Prompts of one question that are out at once. More would keep other questions waiting."""

T = TypeVar("T")
U = TypeVar("U")


async def sweep(context: QueryContext) -> Result:
    focus = find_focus(context.parse, context.plan.yes_no)
    embedded = EmbeddedSweep(context, focus)
    served = ServedSweep(context)

    async def map_batch(batch: Sequence[Shot]) -> list[Mark]:
        marks = await served.map(batch)
        marks = await embedded.map(batch) if marks is None else marks
        report(context, "sweep", f"Map: {len(marks)} marks in {len(batch)} scenes.")
        return marks

    async def probe(span: SweepSpan) -> Probe:
        return await served.probe(span) or await embedded.probe(span)

    if not served.available and (marks := await embedded.map_sightings()):
        report(context, "sweep", f"Map: {len(marks)} sightings.")
    else:
        shots, size = await shots_of(context), served.batch_size(BATCH)
        batches = [shots[first : first + size] for first in range(0, len(shots), size)]
        marks = [mark for own in await _each(map_batch, batches, PARALLEL) for mark in own]
    reduction = await served.reduce(marks) or await embedded.reduce(marks)
    report(context, "sweep", f"Reduce: {len(reduction.spans)} spans, to {reduction.operation}.")
    tracked = any(mark.citation.kind == "sighting" for mark in marks)
    needs_all = reduction.operation != "select" or context.plan.want in ("count", "duration", "list")
    losses = await find_losses(context, focus.spoken, tracked)
    to_note = losses if needs_all else []
    if reduction.spans and (early := embedded.tell(reduction, [Probe(span, 1) for span in reduction.spans])).known:
        context.best_so_far = with_loss_note(early, to_note)
    # Embedded probes share a few looks, which go to the first that ask, so they run in turn.
    probes = await _each(probe, reduction.spans, PARALLEL if served.available else 1)
    report(context, "sweep", f"Probe: {sum(one.count > 0 for one in probes)} of {len(probes)} spans hold.")
    result = await served.conclude(reduction, probes) or await embedded.conclude(reduction, probes)
    checked = await unless_lost(context, result, losses)
    return with_loss_note(result, to_note) if checked is result else checked


async def _each(step: Callable[[T], Awaitable[U]], items: Sequence[T], at_once: int) -> list[U]:
    turns = asyncio.Semaphore(at_once)

    async def in_turn(item: T) -> U:
        async with turns:
            return await step(item)

    tasks = [asyncio.ensure_future(in_turn(item)) for item in items]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
