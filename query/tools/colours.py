"""What a sighting looks like: its stored colours, weighed with the image-text vectors of its crops."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from framelore.ingest.tracking.colours import COLOURS
from framelore.ingest.types.images import from_jpeg
from framelore.ingest.types.observations import Crop, KeyFrame, Picture, Sighting
from framelore.memory.identity.naming import crops_of
from framelore.memory.scenes.monochrome import names_colour
from framelore.memory.types.records import Caption
from framelore.models.skills import Vector
from framelore.query.grammar.lexicon import phrases_of, rivals_of
from framelore.query.tools.coverage import CannotTell
from framelore.query.types.context import QueryContext, Scope
from framelore.query.types.plan import Subject
from framelore.query.types.references import FrameRef
from framelore.query.types.sentences import with_article

Chances = dict[str, float]

PIXEL_WEIGHT = 0.4
"""The weight of the colour counted from pixels, against the crops' vectors. Light and background mislead it."""
RUNNER_UP_SHARE = 0.7
"""A colour with this share of the most likely one's probability passes for it too: silver is grey or white."""
SHADES = {"dark": ("black", "blue", "brown"), "light": ("white", "grey", "yellow", "pink")}
SURE_OF_KIND = 0.65
"""The probability from which a crop is taken for a narrower kind, such as a van. As far below a half, for another."""
TRAIT_PROBABILITY = 0.8
"""The vision model is biased to yes, so a lower probability does not count."""
MAX_TRAIT_CHECKS = 3
PLACE_FRAMES = 24
PLACE_RANK_SHARE = 0.3
"""A place is in view where it ranks within this share of all known places. More accepts a false premise more often."""


async def known_crops(context: Scope, sightings: Sequence[Sighting]) -> dict[str, list[Crop]]:
    return await crops_of(context.resources.store, sightings, context.window.at, without=("appearance",))


async def colours_of(context: Scope, sightings: Sequence[Sighting], part: str | None) -> list[Chances]:
    crops = await known_crops(context, sightings)
    worn, looks = "trousers" if part == "bottom" else "top", dict[str, Vector]()
    for label in {sighting.label for sighting in sightings}:
        pattern = f"a person wearing {{}} {worn}" if label == "person" else f"a {{}} {label}"
        own = {one.id: crops[one.id] for one in sightings if one.label == label and not one.monochrome}
        looks |= await _probabilities(context, own, [pattern.format(colour) for colour in COLOURS])
    found: list[Chances] = []
    for sighting in sightings:
        if sighting.monochrome:
            found.append({})
            continue
        stored = sighting.attributes.get(part or "colour")
        seen = looks.get(sighting.id)
        chances = dict(zip(COLOURS, ((1 - PIXEL_WEIGHT) * seen).tolist(), strict=True)) if seen is not None else {}
        if stored:
            chances[stored] = chances.get(stored, 0) + PIXEL_WEIGHT
        found.append(chances)
    return found


def likeliest(chances: Chances) -> str | None:
    return max(chances, key=chances.__getitem__, default=None)


def has_colour(chances: Chances, asked: Sequence[str]) -> bool:
    """Any of those asked will do. In "dark blue", blue is what counts."""
    if not chances:
        raise CannotTell("I don't have the colour of everything that was seen")
    named = [colour for colour in asked if colour not in SHADES] or [one for shade in asked for one in SHADES[shade]]
    if not set(named) <= set(COLOURS):
        raise CannotTell(f"I can't tell what is {' '.join(asked)}")
    return max(chances.get(colour, 0) for colour in named) >= RUNNER_UP_SHARE * max(chances.values())


def check_colours_seen(sightings: Sequence[Sighting], words: str) -> None:
    """Before a model is asked whether their crops show what the words say."""
    if names_colour(words) and any(sighting.monochrome for sighting in sightings):
        raise CannotTell("I don't have the colour of everything that was seen", final=True)


async def keep_by_kind(context: QueryContext, sightings: Sequence[Sighting], subject: Subject) -> set[str]:
    """The ids of those that are of the subject's narrower kind."""
    crops = await known_crops(context, sightings)
    rivals = rivals_of(subject.noun) or subject.labels
    phrases = [f"a photo of {with_article(noun)}" for noun in (subject.noun, *rivals)]
    chances, looks = {}, await _probabilities(context, crops, phrases)
    for sighting in sightings:
        seen = looks.get(sighting.id)
        chances[sighting.id] = 0.5 if seen is None else float(seen[0] / (seen[0] + seen[1:].max()))
    if 1 - SURE_OF_KIND < max(chances.values()) < SURE_OF_KIND and not subject.definite:
        raise CannotTell(f"I can't tell whether what I saw was {with_article(subject.noun)}")
    return {name for name, chance in chances.items() if chance >= 0.5}


async def keep_by_traits(context: QueryContext, sightings: Sequence[Sighting], subject: Subject) -> set[str]:
    """The crops' vectors propose who "the man with the beard" is, and the vision model must agree."""
    crops, resources = await known_crops(context, sightings), context.resources
    plain = with_article(sightings[0].label)
    described = " ".join([plain, *subject.traits])
    check_colours_seen(sightings, described)
    looks = await _probabilities(context, crops, [described, plain])
    ranked = [(float(seen[0]), name) for name, seen in looks.items() if seen[0] > seen[1]]
    for _, name in sorted(ranked, reverse=True)[:MAX_TRAIT_CHECKS]:
        for picture in await resources.store.get(Picture, [crops[name][-1].picture]):
            context.frames_seen.add(FrameRef(picture.id))
            image = await asyncio.to_thread(from_jpeg, picture.jpeg)
            if await resources.models.chance_of_yes(image, f"Is this {described}?") >= TRAIT_PROBABILITY:
                return {name}
    raise CannotTell(f"I can't make out {described}")


async def is_place_in_view(context: QueryContext, place: str) -> bool:
    store, window = context.resources.store, replace(context.window, since=-np.inf)
    if any(word in stream.lower() for stream in window.streams for word in place.lower().split()):
        return True
    frames = [frame.vector for frame in await store.latest(KeyFrame, window, PLACE_FRAMES) if frame.vector is not None]
    if not frames:
        return True
    if await store.match_words(Caption, place.split()[-1], window, 1):
        return True
    places = [place, *phrases_of("place", "known")]
    cosines = (
        np.stack(frames)
        @ (await context.resources.models.embed_phrases([f"a photo of {with_article(one)}" for one in places])).T
    )
    return bool((cosines > cosines[:, :1]).sum(axis=1).min() <= PLACE_RANK_SHARE * len(places))


async def _probabilities(
    context: Scope, crops: Mapping[str, Sequence[Crop]], phrases: Sequence[str]
) -> dict[str, Vector]:
    """For each sighting that has a crop with a vector, the mean probability of each phrase."""
    vectors = {name: [crop.vector for crop in own if crop.vector is not None] for name, own in crops.items()}
    if not (counts := {name: len(own) for name, own in vectors.items() if own}):
        return {}
    models, sizes = context.resources.models, np.array(list(counts.values()))
    cosines = np.array([one for own in vectors.values() for one in own]) @ (await models.embed_phrases(phrases)).T
    sums = np.add.reduceat(softmax(cosines * await models.logit_scale(), axis=1), np.cumsum(sizes) - sizes)
    return dict(zip(counts, sums / sizes[:, None], strict=True))
