"""`auto`: the cheapest method that fits the plan, then dearer ones while confidence is low."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from framelore.memory.views.coverage import covered
from framelore.models.client import ModelError
from framelore.query.admission import LISTENING, LOOKING, MEASURING, Overloaded, Work, on_server
from framelore.query.embedded.choices import choose
from framelore.query.grammar.unknowable import unknowable
from framelore.query.methods.compute import compute, is_measurable
from framelore.query.methods.explore import explore
from framelore.query.methods.now import now
from framelore.query.methods.recall import recall
from framelore.query.methods.sweep import sweep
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


async def climb(inquiry: QueryContext) -> Result:
    if inquiry.plan.alternatives and not inquiry.question.options:
        return await _pick_alternative(inquiry)
    await inquiry.ticket.take(_work_of(inquiry, inquiry.question.method))
    finding = await anchored(inquiry) or await _best_finding(inquiry)
    if inquiry.question.options:
        inquiry.best_so_far = finding
        finding = replace(await choose(inquiry, finding), method=finding.method)
    return vetted(inquiry, finding)


async def _pick_alternative(inquiry: QueryContext) -> Result:
    """ "Is it indoors or outdoors" is multiple choice, though no options were sent."""
    inquiry.question = inquiry.question.model_copy(update={"options": inquiry.plan.alternatives})
    finding = await climb(inquiry)
    return replace(finding, choice=None, text=finding.text if finding.known else "The recording doesn't settle that.")


async def _best_finding(inquiry: QueryContext) -> Result:
    if inquiry.plan.state:
        finding = await taught_state(inquiry, inquiry.plan.state)
        inquiry.on_step(Step(method="compute", text=finding.text))
        return replace(finding, method="compute")
    forced = inquiry.question.method != "auto"
    if not forced and (refusal := await unknowable(inquiry)):
        inquiry.on_step(Step(method="compute", text=refusal.text))
        return replace(refusal, method="compute")
    findings: list[Result] = []
    for method in [inquiry.question.method] if forced else await _fitting_methods(inquiry):
        try:
            await inquiry.ticket.take(_work_of(inquiry, method))
            finding = vetted(inquiry, replace(await METHODS[method](inquiry), method=method))
        except (ModelError, Overloaded) as error:
            if not any(finding.known for finding in findings):
                raise
            inquiry.on_step(Step(method=method, text=f"Stopped: {error}"))
            break
        inquiry.on_step(Step(method=method, text=f"{finding.text} (confidence {finding.confidence:.2f})"))
        findings.append(finding)
        inquiry.best_so_far = max(findings, key=lambda one: (one.confidence >= SURE_ENOUGH, one.known, one.confidence))
        if finding.confidence >= SURE_ENOUGH:
            break
    assert inquiry.best_so_far
    return replace(inquiry.best_so_far, expired=tuple(dict.fromkeys(gone for one in findings for gone in one.expired)))


async def _fitting_methods(inquiry: QueryContext) -> list[str]:
    plan = inquiry.plan
    measured = ["now" if plan.now else "compute"] if is_measurable(plan) else []
    if plan.now or plan.sense == "hearing" or not await covered(inquiry.resources.store, inquiry.window, "sight"):
        return [*measured, "recall"]
    if plan.want == "count" and plan.unit == "sightings":
        return [*measured, "sweep", "recall"]
    return [*measured, "recall", "explore", *(["sweep"] if plan.want in ("count", "list") else [])]


def _work_of(inquiry: QueryContext, method: str) -> Work:
    """What a method, or the first that `auto` tries, mostly waits for."""
    plan = inquiry.plan
    needs_look = any(subject.narrower or subject.traits or subject.action for subject in plan.subjects)
    if plan.state or (method in ("auto", "now", "compute") and is_measurable(plan) and not needs_look):
        return MEASURING
    limits = inquiry.resources.served.limits("answer", inquiry.window.streams)
    return on_server(LISTENING if plan.sense == "hearing" and not limits else LOOKING, limits)


def vetted(inquiry: QueryContext, finding: Result) -> Result:
    """What every answer promises: nothing from after `at`, and no claim without evidence."""
    at = inquiry.window.at
    citations = tuple(replace(one, end=min(one.end, at)) for one in finding.citations if one.start <= at)
    finding = replace(finding, citations=citations)
    is_absence = finding.value is not None and not finding.value
    if finding.known and (finding.confidence < LEAST_CONFIDENCE or not (citations or is_absence)):
        return replace(
            finding,
            text="I can't tell from what was recorded.",
            known=False,
            value=None,
            confidence=0,
            citations=(),
            rows=None,
        )
    return finding
