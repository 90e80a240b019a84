"""What a sighting looks like: its stored colours, weighed with the image-text vectors of its crops."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import softmax

from framelore.ingest.tracking.colours import COLOURS
from framelore.ingest.types.observations import Crop, Sighting
from framelore.memory.identity.naming import crops_of
from framelore.models.skills import Vector
from framelore.query.types.context import Scope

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


async def known_crops(scope: Scope, sightings: Sequence[Sighting]) -> dict[str, list[Crop]]:
    return await crops_of(scope.store, sightings, scope.window.at, without=("appearance",))


async def colours_of(scope: Scope, sightings: Sequence[Sighting], part: str | None) -> list[Chances]:
    crops = await known_crops(scope, sightings)
    looks: dict[str, Vector] = {}
    for label in {sighting.label for sighting in sightings}:
        own = {one.id: crops[one.id] for one in sightings if one.label == label and not one.monochrome}
        looks |= await probabilities(scope, own, colour_phrases(label, part))
    return [weigh_colours(one, part, looks.get(one.id)) for one in sightings]


def colour_phrases(label: str, part: str | None) -> list[str]:
    worn = "trousers" if part == "bottom" else "top"
    return [f"a person wearing {colour} {worn}" if label == "person" else f"a {colour} {label}" for colour in COLOURS]


def weigh_colours(sighting: Sighting, part: str | None, seen: Vector | None) -> Chances:
    """`seen` has the probabilities of its `colour_phrases`."""
    chances = dict(zip(COLOURS, ((1 - PIXEL_WEIGHT) * seen).tolist(), strict=True)) if seen is not None else {}
    if stored := sighting.attributes.get(part or "colour"):
        # Muted colours are counted as grey, so that vote is only against black and white.
        fitting = {name: own for name, own in chances.items() if stored == "grey" and name not in ("black", "white")}
        for name, own in (shares := fitting if any(fitting.values()) else {stored: 1}).items():
            chances[name] = chances.get(name, 0) + PIXEL_WEIGHT * own / sum(shares.values())
    return {} if sighting.monochrome else chances


def likeliest(chances: Chances) -> str | None:
    return max(chances, key=chances.__getitem__, default=None)


def has_colour(chances: Chances, asked: Sequence[str]) -> bool:
    """Any of those asked will do. In "dark blue", blue is what counts."""
    named = [colour for colour in asked if colour not in SHADES] or [one for shade in asked for one in SHADES[shade]]
    return max(chances.get(colour, 0) for colour in named) >= RUNNER_UP_SHARE * max(chances.values())


async def probabilities(scope: Scope, crops: Mapping[str, Sequence[Crop]], phrases: Sequence[str]) -> dict[str, Vector]:
    """For each sighting that has a crop with a vector, the mean probability of each phrase."""
    vectors = {name: [crop.vector for crop in own if crop.vector is not None] for name, own in crops.items()}
    if not (counts := {name: len(own) for name, own in vectors.items() if own}):
        return {}
    models, sizes = scope.models, np.array(list(counts.values()))
    cosines = np.array([one for own in vectors.values() for one in own]) @ (await models.embed_phrases(phrases)).T
    sums = np.add.reduceat(softmax(cosines * await models.logit_scale(), axis=1), np.cumsum(sizes) - sizes)
    return dict(zip(counts, sums / sizes[:, None], strict=True))
