"""Whether two visits were by one individual."""

from framelore.query.embedded.visit_descriptions import cite, kind_of
from framelore.query.tools.counts import BY_APPEARANCE
from framelore.query.tools.coverage import CannotTell
from framelore.query.tools.selection import select
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.sentences import tell_count, tell_moments


async def same_individual(context: QueryContext) -> Result:
    plan = context.plan
    assert plan.subject
    visits = await select(context, plan.subject)
    if max(2, *map(abs, plan.same)) > len(visits):
        raise CannotTell(f"I saw only {tell_count(len(visits), 'visit')}", final=True)
    pair = sorted((visits[place - (place > 0)] for place in plan.same), key=lambda visit: visit.start)
    if not all(visit.entity for visit in pair):
        raise CannotTell("I didn't see them well enough to compare", final=True)
    is_same = len({visit.individual for visit in pair}) == 1
    who = f"the same {kind_of(plan.subject)}" if is_same else f"different {kind_of(plan.subject, 2)}"
    when = tell_moments(context, [(visit.stream, visit.start) for visit in pair])
    value = is_same != plan.negated
    text = f"{'Yes' if value else 'No'}, it looks like {who} {when}."
    return Result(text, value=value, confidence=BY_APPEARANCE, citations=await cite(context, pair))
