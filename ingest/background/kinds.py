"""Zero-shot classification of a crop into broad kinds, which need not be among the detector's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

import numpy as np
from scipy.special import softmax

from framelore.ingest.types.observations import BroadName
from framelore.models.client import Models
from framelore.models.skills import Vector

Kind = BroadName | Literal["person", "weather", "fixture"]

_NOUNS: dict[Kind, str] = {
    "person": "person, man, woman, child, pedestrian, person lying down, person's head, person's legs",
    "animal": "animal, cat, dog, bird, horse, sheep, cow, bear, elephant, zebra, giraffe, fox, deer, monkey, ape, "
    "raccoon, rabbit, squirrel, rat, wild boar, wolf, hedgehog",
    "vehicle": "vehicle, car, truck, bus, van, motorcycle, bicycle, tractor, train, boat, airplane",
    "bag": "bag, backpack, handbag, suitcase, shopping bag, briefcase",
    "parcel": "parcel, cardboard box, package, envelope",
    "weather": "shadow, patch of light, reflection, cloud, raindrop, snowflake, puddle, tree, bush, leaf, lawn",
    "fixture": "wall, floor, road, door, window, curtain, chair, table, screen, sign, pole, traffic cone, bin, flag",
}
KINDS = {noun: kind for kind, nouns in _NOUNS.items() for noun in nouns.split(", ")}
"""Of each noun that a crop is held against. The detector's labels for the same things are among them."""
SELF_MOVING = frozenset(noun for noun, kind in KINDS.items() if kind in ("person", "animal", "vehicle"))
CARRIED: tuple[Kind, ...] = ("bag", "parcel")
SCREENS = ("tv", "laptop")
SURE = 0.8
"""The chance at which a kind is given as a name. Lower names more, and more of it wrongly."""


@dataclass(frozen=True)
class Opinion:
    chances: dict[str, float]
    """Of each noun."""

    def of(self, *kinds: Kind) -> float:
        return sum(chance for noun, chance in self.chances.items() if KINDS[noun] in kinds)

    @property
    def name(self) -> BroadName | None:
        return next((cast(BroadName, kind) for kind in get_args(BroadName) if self.of(kind) >= SURE), None)


async def embed_labels(models: Models, labels: Sequence[str]) -> Vector:
    return await models.embed_phrases([f"a photo of a {label}." for label in labels])


class KindClassifier:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._phrases: Vector | None = None

    async def on(self, views: Sequence[Vector]) -> Opinion:
        """Given the image-text vectors of crops of one thing."""
        if self._phrases is None:
            self._phrases = await embed_labels(self._models, list(KINDS)) * await self._models.logit_scale()
        return Opinion(dict(zip(KINDS, softmax(np.mean(views, axis=0) @ self._phrases.T).tolist(), strict=True)))
