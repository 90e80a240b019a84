"""What no picture can tell. Without words to draw on it is unknown at once, and no model guesses at it."""

from framelore.ingest.types.observations import ScreenText, Utterance
from framelore.memory.views.coverage import covered
from framelore.query.old.compute import compute, is_measurable
from framelore.query.tools.coverage import MEASURED, unheard
from framelore.query.types.context import QueryContext, Result


async def unknowable(context: QueryContext) -> Result | None:
    plan, store, window = context.plan, context.resources.store, context.window
    if window.since == window.until and (plan.since or plan.until) and plan.about != "coverage":
        return _unknown("Nothing was recorded at that time.")
    wants_name = plan.attribute == "name" or (plan.attribute == "identity" and bool(plan.unchecked))
    stranger = plan.subject.name if plan.subject and plan.subject.name and not plan.subject.labels else None
    if context.question.options or not (wants_name or stranger or plan.want == "cause" or plan.sense == "hearing"):
        return None
    if await store.latest(Utterance, window, 1):
        return None
    if plan.sense == "hearing":
        if not await covered(store, window, "hearing"):
            return _unknown("No sound was recorded, so I can't tell what was said.")
        if plan.about or plan.mentions:
            return None
        if plan.yes_no and not plan.negated and not any(token.lemma == "hear" for token in context.parse.tokens):
            return await unheard(context, "I heard no speech")
        return _unknown("I heard no speech.")
    if is_measurable(plan) and (result := await compute(context)).known:
        return result
    if plan.want == "cause":
        return _unknown("The picture doesn't show why, and nothing was said about it.")
    if await store.latest(ScreenText, window, 1):
        return None
    if stranger:
        return _unknown(f"I don't know who {stranger} is. Teach me the name first.")
    return _unknown(
        "I can't tell who that is: no name was said or taught."
        if plan.attribute == "identity"
        else "No name was said or taught."
    )


def _unknown(text: str) -> Result:
    return Result(text, known=False, confidence=MEASURED)
