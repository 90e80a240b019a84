"""Questions such as "how many wear a helmet": tracks say who was there, and visual QA on each says who fits."""

from dataclasses import replace

from framelore.query.grammar.claims import action_of
from framelore.query.grammar.focus import Focus
from framelore.query.grammar.forms import EVERYONE
from framelore.query.grammar.visibility import can_be_seen, is_abstract
from framelore.query.old.compute import compute, is_measurable
from framelore.query.old.now import now
from framelore.query.tools.selection import is_hard_to_miss
from framelore.query.types.context import QueryContext, Result

ALL_OF_THEM = EVERYONE | {"both"}
BY_LOOKS = 0.6
"""The confidence of what rests on one look at each individual."""


async def answer_by_individuals(context: QueryContext, focus: Focus) -> Result | None:
    """None where whole frames are the better witness, as they are of whether and when something happened."""
    plan, subject = context.plan, context.plan.subject
    if (
        not (subject and subject.noun and plan.unchecked and is_hard_to_miss(subject))
        or plan.others
        or plan.unit == "sightings"
    ):
        return None
    action, denied = action_of(context.parse, plan.unchecked)
    if not action and plan.want == "count" and focus.things:
        # That no frame shows the two things together would be no proof of a zero.
        return Result("I can't tell which of them that is about.", known=False, confidence=BY_LOOKS)
    # "Is everyone wearing a helmet" is "is nobody without one".
    of_all = plan.want == "presence" and not ALL_OF_THEM.isdisjoint(plan.text.lower().split())
    is_one = bool(subject.ordinal or subject.name or subject.attributes)
    needs_tracks = plan.want in ("count", "duration") or (plan.want == "presence" and (denied or is_one or of_all))
    if not (action and needs_tracks and can_be_seen(context, focus)) or await is_abstract(context, focus):
        return None
    narrowed = subject.model_copy(update={"action": action, "action_denied": denied != of_all})
    plan = plan.model_copy(update={"subject": narrowed, "unchecked": [], "negated": of_all})
    if not is_measurable(plan):
        return None
    own = replace(context, plan=plan)
    result = await (now if plan.now else compute)(own)
    if result.known or plan.want == "count":
        return replace(result, confidence=BY_LOOKS)
    return None
