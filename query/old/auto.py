"""`auto`, a cascade: the cheapest method that fits the plan, then costlier ones while confidence is low."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from framelore.memory.views.coverage import covered
from framelore.models.client import ModelError
from framelore.query.admission import LISTENING, LOOKING, MEASURING, Overloaded, Workload, on_server
from framelore.query.embedded.choices import choose
from framelore.query.grammar.unknowable import unknowable
from framelore.query.old.compute import compute, is_measurable
from framelore.query.old.explore import explore
from framelore.query.old.now import now
from framelore.query.old.recall import recall
from framelore.query.old.sweep import sweep
from framelore.query.tools.event_windows import anchored
from framelore.query.tools.states import taught_state
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.messages import Step

SURE_ENOUGH = 0.5
"""The confidence that ends the climb. Higher spends more looks on answers that were right."""
LEAST_CONFIDENCE = 0.3
"""Below this an answer is a guess, and is given as unknown."""

METHODS: dict[str, Callable[[QueryContext], Awaitable[Result]]] = {
    "now": now, "compute": compute, "recall": recall, "explore": explore, "sweep": sweep,
}  # fmt: skip


async def climb(context: QueryContext) -> Result:
    if context.plan.alternatives and not context.question.options:
        return await _pick_alternative(context)
    await context.ticket.acquire(_work_of(context, context.question.method))
    result = await anchored(context) or await _best_result(context)
    if context.question.options:
        context.best_so_far = result
        result = replace(await choose(context, result), method=result.method)
    return vetted(context, result)


async def _pick_alternative(context: QueryContext) -> Result:
    """ "Is it indoors or outdoors" is multiple choice, though no options were sent."""
    context.question = context.question.model_copy(update={"options": context.plan.alternatives})
    result = await climb(context)
    return replace(result, choice=None, text=result.text if result.known else "The recording doesn't settle that.")


async def _best_result(context: QueryContext) -> Result:
    if context.plan.state:
        result = await taught_state(context, context.plan.state)
        context.on_step(Step(method="compute", text=result.text))
        return replace(result, method="compute")
    forced = context.question.method != "auto"
    if not forced and (refusal := await unknowable(context)):
        context.on_step(Step(method="compute", text=refusal.text))
        return replace(refusal, method="compute")
    results: list[Result] = []
    for method in [context.question.method] if forced else await _fitting_methods(context):
        try:
            await context.ticket.acquire(_work_of(context, method))
            result = vetted(context, replace(await METHODS[method](context), method=method))
        except (ModelError, Overloaded) as error:
            if not any(result.known for result in results):
                raise
            context.on_step(Step(method=method, text=f"Stopped: {error}"))
            break
        context.on_step(Step(method=method, text=f"{result.text} (confidence {result.confidence:.2f})"))
        results.append(result)
        context.best_so_far = max(results, key=lambda one: (one.confidence >= SURE_ENOUGH, one.known, one.confidence))
        if result.confidence >= SURE_ENOUGH:
            break
    assert context.best_so_far
    return replace(context.best_so_far, expired=tuple(dict.fromkeys(gone for one in results for gone in one.expired)))


async def _fitting_methods(context: QueryContext) -> list[str]:
    plan = context.plan
    measured = ["now" if plan.now else "compute"] if is_measurable(plan) else []
    if plan.now or plan.sense == "hearing" or not await covered(context.resources.store, context.window, "sight"):
        return [*measured, "recall"]
    if plan.want == "count" and plan.unit == "sightings":
        return [*measured, "sweep", "recall"]
    return [*measured, "recall", "explore", *(["sweep"] if plan.want in ("count", "list") else [])]


def _work_of(context: QueryContext, method: str) -> Workload:
    """What a method, or the first that `auto` tries, mostly waits for."""
    plan = context.plan
    needs_look = any(subject.narrower or subject.traits or subject.action for subject in plan.subjects)
    if plan.state or (method in ("auto", "now", "compute") and is_measurable(plan) and not needs_look):
        return MEASURING
    limits = context.resources.served.limits("answer", context.window.streams)
    return on_server(LISTENING if plan.sense == "hearing" and not limits else LOOKING, limits)


def vetted(context: QueryContext, result: Result) -> Result:
    """What every answer promises: nothing from after `at`, and no claim without evidence."""
    at = context.window.at
    citations = tuple(replace(one, end=min(one.end, at)) for one in result.citations if one.start <= at)
    result = replace(result, citations=citations)
    is_absence = result.value is not None and not result.value
    if result.known and (result.confidence < LEAST_CONFIDENCE or not (citations or is_absence)):
        return replace(
            result,
            text="I can't tell from what was recorded.",
            known=False,
            value=None,
            confidence=0,
            citations=(),
            rows=None,
        )
    return result
