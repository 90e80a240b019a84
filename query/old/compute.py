"""`compute`: a query over sightings, coverage and word times. No model is asked to guess."""

from framelore.query.tools.attributes import attribute
from framelore.query.tools.counts import count
from framelore.query.tools.coverage import CannotTell
from framelore.query.tools.mentions import mentions, speech
from framelore.query.tools.presence import presence
from framelore.query.tools.same_individual import same_individual
from framelore.query.tools.tables import comparison, grouping, listing
from framelore.query.tools.timing import duration, moment, order
from framelore.query.tools.uptime import uptime
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.plan import Plan

BY_WANT = {
    "presence": presence, "count": count, "time": moment, "duration": duration, "attribute": attribute, "order": order,
    "list": listing, "grouping": grouping, "comparison": comparison,
}  # fmt: skip


def is_measurable(plan: Plan) -> bool:
    if plan.unchecked:
        return False
    if plan.about:
        return True
    if plan.mentions:
        return plan.want in ("presence", "count", "time", "list", "grouping", "comparison")
    if plan.sense == "hearing" or not plan.subjects or not all(subject.labels for subject in plan.subjects):
        return False
    return plan.want in BY_WANT and (plan.want != "attribute" or plan.attribute is not None)


async def compute(context: QueryContext) -> Result:
    plan = context.plan
    if not is_measurable(plan):
        what = f"“{' '.join(plan.unchecked[:5])}”" if plan.unchecked else "that"
        return Result(f"Sightings and word times can't settle {what}.", known=False)
    try:
        if plan.about:
            return await (uptime if plan.about == "coverage" else speech)(context)
        if plan.mentions:
            return await mentions(context)
        return await (same_individual if plan.same else BY_WANT[plan.want])(context)
    except CannotTell as refusal:
        return refusal.result
