"""Which individuals are doing or wearing something: one vision model call each, on its best crop."""

from collections.abc import Sequence

from framelore.query.tools.colours import check_colours_seen, known_crops
from framelore.query.tools.coverage import CannotTell
from framelore.query.tools.phrase_scorer import measure
from framelore.query.tools.views import to_view
from framelore.query.tools.visits import Visit
from framelore.query.tools.visual_checks import ask_whether
from framelore.query.types.context import QueryContext
from framelore.query.types.plan import Subject
from framelore.query.types.sentences import with_article

MAX_INSPECTED = 8
"""Individuals that one question looks at. Each takes a second or two."""
EVEN_CHANCE = 0.5
LIFT_WEIGHT = 0.1
"""What each point of the embedder's lift for the action adds to the vision model's probability of a yes."""


async def keep_by_action(context: QueryContext, visits: Sequence[Visit], subject: Subject) -> list[Visit]:
    if not (subject.action and visits):
        return list(visits)
    individuals = dict.fromkeys(visit.individual for visit in visits)
    if len(individuals) > MAX_INSPECTED:
        raise CannotTell(f"there are too many to tell which were {subject.action}")
    check_colours_seen([visit.sighting for visit in visits], subject.action)
    plain = with_article(visits[0].sighting.label)
    scorer = await measure(context.resources.models, [f"{plain} {subject.action}", plain])
    crops, kept = await known_crops(context, [visit.sighting for visit in visits]), set()
    for individual in individuals:
        own = (crop for visit in visits if visit.individual == individual for crop in crops[visit.sighting.id])
        views = [to_view(crop) for crop in own if crop.vector is not None]
        leads = scorer.lifts(views) @ (1, -1)
        question = f"Is this {visits[0].sighting.label} {subject.action}?"
        chance = await ask_whether(context, views[leads.argmax()], question, MAX_INSPECTED) if views else None
        if chance is None:
            raise CannotTell(f"I have no picture of each, to tell which were {subject.action}")
        if (chance + LIFT_WEIGHT * leads.max() > EVEN_CHANCE and chance > EVEN_CHANCE) != subject.action_denied:
            kept.add(individual)
    return [visit for visit in visits if visit.individual in kept]
