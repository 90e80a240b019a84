"""What tracks don't hold of a subject, from its crops: its colour, its narrower kind, and what it wears or does."""

from dataclasses import replace
from math import inf

import numpy as np

from framelore.ingest.types.geometry import square_around
from framelore.ingest.types.images import crop
from framelore.ingest.types.observations import KeyFrame, Sighting
from framelore.memory.graph.track_facts import box_at
from framelore.memory.scenes.monochrome import names_colour
from framelore.query.computed.absence import CannotTell
from framelore.query.tools.colours import SURE_OF_KIND, Chances, colours_of, has_colour, known_crops, probabilities
from framelore.query.tools.phrase_scorer import LEANS_TO_YES, SAYS_YES, measure
from framelore.query.tools.views import FrameView, clip_views, even_times, image_of, to_view, with_vectors
from framelore.query.tools.visits import Visit, cite
from framelore.query.types.context import QueryContext
from framelore.query.types.kinds import rivals_of
from framelore.query.types.query import Subject
from framelore.query.types.sentences import with_article

PLACE_FRAMES = 24
PLACE_LIFT = 1.0
"""Below this, the view looks nothing like the place, so it can't stand for it."""
MAX_INSPECTED = 8
"""Individuals that one question looks at. Each takes a second or two."""
VIEWS = 6
"""Of each, spread over its visit. The embedder picks the one that the vision model sees."""
LIFT_WEIGHT = 0.05
"""What each point of the embedder's lead for the trait adds to the vision model's chance of a yes."""
SURE, SAYS_NO = 0.95, 0.5
"""That sum says yes from the first, and the chance alone says no up to the second."""


async def known_colours(context: QueryContext, visits: list[Visit], subject: Subject) -> list[Chances]:
    colours = await colours_of(context, [visit.sighting for visit in visits], subject.part)
    if not all(colours):
        raise CannotTell("I don't have the colour of everything that was seen", await cite(context, visits), final=True)
    return colours


async def keep_by_colour(context: QueryContext, visits: list[Visit], subject: Subject) -> list[Visit]:
    if not subject.attributes:
        return visits
    colours = await known_colours(context, visits, subject)
    return [visit for visit, own in zip(visits, colours, strict=True) if has_colour(own, subject.attributes)]


async def keep_by_kind(context: QueryContext, visits: list[Visit], subject: Subject) -> list[Visit]:
    if not (subject.narrower and visits):
        return visits
    phrases = [f"a photo of {with_article(noun)}" for noun in (subject.noun, *rivals_of(subject.noun))]
    looks = await probabilities(context, await known_crops(context, [visit.sighting for visit in visits]), phrases)
    seen = [looks.get(visit.sighting.id) for visit in visits]
    chances = [0.5 if own is None else float(own[0] / (own[0] + own[1:].max())) for own in seen]
    unsure = [1 - SURE_OF_KIND < chance < SURE_OF_KIND for chance in chances]
    is_open = any(unsure) if context.query.operation == "count" else unsure[chances.index(max(chances))]
    if is_open and not subject.definite:
        reason = f"I can't tell whether what I saw was {with_article(subject.noun)}"
        raise CannotTell(reason, await cite(context, visits), final=True)
    # "The man" takes it that there is one, so only a clear other is left out.
    least = 1 - SURE_OF_KIND if subject.definite and max(chances) < 0.5 else 0.5
    return [visit for visit, chance in zip(visits, chances, strict=True) if chance >= least]


async def keep_by_traits(context: QueryContext, visits: list[Visit], subject: Subject) -> list[Visit]:
    if not (subject.traits and visits):
        return visits
    trait, individuals = " and ".join(subject.traits), dict.fromkeys(visit.individual for visit in visits)
    unsure = CannotTell(f"I can't tell who was {trait}. A served model could", await cite(context, visits), final=True)
    if names_colour(trait) and any(visit.sighting.monochrome for visit in visits):
        raise unsure
    # A look tells that something was done, and not when, how often or for how long.
    is_worn = trait.startswith(("wearing", "with", "carrying", "holding"))
    is_timed = context.query.operation in ("when", "duration") or context.query.unit == "times"
    if len(individuals) > MAX_INSPECTED or (is_timed and not is_worn):
        raise unsure
    label, kept = visits[0].sighting.label, set()
    scorer = await measure(context.models, [f"{with_article(label)} {trait}", with_article(label)])
    query, is_open = context.query, False
    is_any_enough = query.operation == "exists" and query.at_least is None and query.at_most is None
    for individual in individuals:
        views = await best_views(context, [visit for visit in visits if visit.individual == individual])
        leads = scorer.lifts(views) @ (1, -1)
        if not views or (image := await image_of(context, view := views[leads.argmax()])) is None:
            raise unsure
        chance = await context.models.chance_of_yes(image, f"Is this {label} {trait}?")
        found = f"{chance:.2f}, lead {leads.max():.1f}"
        context.report("look", f"Looked whether the {label} is {trait}: {found}.", [view.ref])
        # A posture is taken for another more easily than a thing that is worn.
        if chance >= (LEANS_TO_YES if is_worn else SAYS_YES) and chance + LIFT_WEIGHT * leads.max() >= SURE:
            kept.add(individual)
        else:
            is_open |= chance > SAYS_NO
        if kept and is_any_enough:
            break
    if is_open and not (kept and is_any_enough):
        raise unsure
    return [visit for visit in visits if visit.individual in kept]


async def best_views(context: QueryContext, visits: list[Visit]) -> list[FrameView]:
    """Of one individual: cut from the clip buffer all through its longest visit, and its stored crops."""
    visit, window = max(visits, key=lambda one: one.end - one.start), context.window
    crops = await known_crops(context, [one.sighting for one in visits])
    views = [to_view(c) for own in crops.values() for c in own if c.start >= window.since and c.vector is not None]
    end = min(visit.end, window.until)
    times = [end] if context.query.now else even_times(max(visit.start, window.since), end, VIEWS)
    cut = [
        replace(frame, image=crop(frame.image, square_around(box_at(sighting, frame.start), frame.image)))
        for sighting in await context.store.get(Sighting, [visit.sighting.id])
        for frame in await clip_views(context, visit.stream, times)
        if frame.image is not None and sighting.path
    ]
    return await with_vectors(context, cut) + ([] if context.query.now and cut else views)


async def is_in_view(context: QueryContext, place: str) -> bool:
    stored = await context.store.latest(KeyFrame, replace(context.window, since=-inf), PLACE_FRAMES)
    if not (views := [to_view(frame) for frame in stored if frame.vector is not None]):
        return True
    return bool(np.max((await measure(context.models, [with_article(place)])).lifts(views)) >= PLACE_LIFT)
