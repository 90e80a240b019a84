"""Zero-shot scores of phrases against pictures, from the image-text embedder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from framelore.models.client import Models
from framelore.models.skills import Vector
from framelore.query.tools.views import FrameView, vectors_of

BACKGROUND = (
    "street", "kitchen", "dog", "tree", "bicycle", "river", "book", "crowd", "building", "chair", "flower", "train",
    "food", "machine", "man", "woman", "sky", "wall", "bag", "animal", "computer", "boat", "door", "ball",
)  # fmt: skip
"""Unrelated things, most of which any one picture lacks. Cosines differ from picture to picture, so a phrase is
measured by its lift: its logit less the median of these."""
LIKELY = 4.5
"""The lift at which the embedder agrees with another signal. Absent things seldom pass 5, and present ones mostly 7."""
PLAIN = 8.0
"""The lift at which it needs no other, for a phrase that only names a thing."""
SAYS_YES = 0.75
"""The vision model is biased to yes: absent things get a probability of up to this."""
LEANS_TO_YES = 0.6
"""Enough where the question presupposes the thing."""


@dataclass(frozen=True)
class PhraseScorer:
    phrases: Vector
    background: Vector
    scale: float

    def lifts(self, views: Sequence[FrameView]) -> NDArray[np.float32]:
        """A row for each view, and a column for each phrase."""
        if not views:
            return np.zeros((0, len(self.phrases)), np.float32)
        vectors = vectors_of(views)
        return self.scale * (vectors @ self.phrases.T - np.median(vectors @ self.background.T, axis=1, keepdims=True))

    def rank(self, views: Sequence[FrameView]) -> list[tuple[FrameView, float]]:
        """By the first phrase, best first."""
        return sorted(zip(views, map(float, self.lifts(views)[:, 0]), strict=True), key=lambda pair: -pair[1])


async def measure(models: Models, phrases: Sequence[str]) -> PhraseScorer:
    vectors = await models.embed_phrases([f"a photo of {phrase}." for phrase in (*phrases, *BACKGROUND)])
    return PhraseScorer(vectors[: len(phrases)], vectors[len(phrases) :], await models.logit_scale())
