"""A track's label: the detector's vote, checked by zero-shot classification with the image-text embedder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from framelore.ingest.background.kinds import KINDS, SCREENS, SELF_MOVING, KindClassifier, embed_labels
from framelore.models.client import Models
from framelore.models.skills import Vector

UNVOTED_SHARE = 0.02
"""The share of the vote that every label starts with. Higher lets the embedder overrule the detector more easily."""
MIN_OVERRULING_CHANCE = 0.4
"""The embedder names a thing against the detector only when it is this sure."""
UNASKED_CHANCE = 0.2
"""Stands in for the embedder's chance where there is no crop to show it."""
MIN_ANIMAL_CHANCE = 0.95
"""What the detector takes for a person is an animal only when the embedder is this sure."""
MIN_SPECIES_CHANCE, MIN_STILL_ANIMAL_CHANCE = 0.35, 0.5
"""Below the first, an animal that the detector names is only activity. One that keeps its place needs the second."""
CHANCE_WEIGHT = 0.6
ACCEPT_SCORE, KEEP_SCORE = 0.88, 0.6
"""Hysteresis on the detector's steadiness plus the embedder's weighted chance. Lower keeps more false positives."""


@dataclass(frozen=True)
class LabelVerdict:
    label: str
    chance: float = UNASKED_CHANCE
    """Of that label, by the embedder alone."""
    is_misnamed: bool = False
    """A detector calls whatever has fur by one of its ten names."""

    def holds(self, steadiness: float, held_before: bool, stirred: bool, travelled: bool) -> bool:
        """Detectors see remotes in table legs and people in cones, but unsteadily, and the embedder does not."""
        needed = KEEP_SCORE if held_before else ACCEPT_SCORE
        if KINDS.get(self.label) == "animal" and not travelled and self.chance < MIN_STILL_ANIMAL_CHANCE:
            return False
        is_alive = self.label == "person" and stirred
        return not self.is_misnamed and (is_alive or steadiness + CHANCE_WEIGHT * self.chance >= needed)


class LabelChecker:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._kinds = KindClassifier(models)
        self._labels: list[str] = []
        self._phrases = np.zeros((0, 0), np.float32)

    async def on(self, votes: Mapping[str, float], views: Sequence[Vector], moved: bool, apart: bool) -> LabelVerdict:
        """Given the detector's summed scores and the image-text vectors of the track's crops.

        Only what is `apart` from people, before a background, is told as activity if its name is not believed.
        """
        voted = max(votes, key=votes.__getitem__)
        # The embedder names a screen by what it shows.
        if not views or (voted in SCREENS and not moved):
            return LabelVerdict(voted)
        # People are what detectors know best, while embedders name a person by what they wear or hold.
        if voted == "person":
            opinion = await self._kinds.on(views)
            return LabelVerdict(voted, opinion.of("person"), apart and opinion.of("animal") >= MIN_ANIMAL_CHANCE)
        verdict = await self._vote(votes, views, moved and voted in SELF_MOVING)
        if KINDS.get(verdict.label) != "animal" or not apart:
            return verdict
        opinion = await self._kinds.on(views)
        chance = opinion.chances[verdict.label]
        return LabelVerdict(verdict.label, chance, chance < MIN_SPECIES_CHANCE)

    async def _vote(self, votes: Mapping[str, float], views: Sequence[Vector], drives: bool) -> LabelVerdict:
        """What `drives` or walks by is no couch, whatever its blurred crop is like."""
        if not self._labels:
            labels = await self._models.labels()
            vectors = await embed_labels(self._models, labels)
            self._phrases, self._labels = vectors * await self._models.logit_scale(), labels
        opinion = log_softmax(np.mean(views, axis=0) @ self._phrases.T)
        shares = np.array([votes.get(label, 0) for label in self._labels]) / sum(votes.values())
        # Nor does it find people: a bag or a chair is often cropped with its owner.
        may_win = (shares > 0) | ((np.exp(opinion) > MIN_OVERRULING_CHANCE) & (np.array(self._labels) != "person"))
        if drives:
            may_win &= np.isin(self._labels, list(SELF_MOVING))
        best = int(np.where(may_win, opinion + np.log(shares + UNVOTED_SHARE), -np.inf).argmax())
        return LabelVerdict(self._labels[best], float(np.exp(opinion[best])))
