"""Whether a sighting is what a watch describes: its colour, kind, clothes and name, and its very label."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from framelore.ingest.types.observations import Crop, Sighting
from framelore.memory.scenes.monochrome import names_colour
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import identify
from framelore.models.skills import Vector
from framelore.query.tools.activity import Untracked
from framelore.query.tools.colours import SURE_OF_KIND, TRAIT_PROBABILITY, colour_phrases, has_colour, weigh_colours
from framelore.query.tools.geometry import goes_so
from framelore.query.tools.phrase_scorer import LEANS_TO_YES, LIKELY, PhraseScorer, measure
from framelore.query.tools.views import to_view
from framelore.query.types.kinds import rivals_of
from framelore.query.types.query import Subject
from framelore.query.types.sentences import with_article
from framelore.query.watches.confirmation import Confirmer
from framelore.query.watches.stays import has_moved

CROPS_SECONDS = 120.0
"""A sighting's crops are read from this long after its start. Later ones seldom tell more."""
FOUND_AGAIN_SECONDS = 1.0
"""Where crops can't tell, the detector must have found it again this much later."""
NAMING_SECONDS = 30.0
"""How often the name of an object that stays is read again."""


@dataclass
class _SightingFacts:
    """What is known of one sighting."""

    crops: list[Crop] = field(default_factory=list)
    read_until: float = -np.inf
    fits: dict[int, bool] = field(default_factory=dict)
    """By the subject's place in the watch."""
    is_real: bool | None = None
    is_wrong: bool = False
    """A user marked it so."""
    entity: Entity | None = None


class SightingFilter:
    """Asks again of a sighting only when there is more to see of it."""

    def __init__(self, subjects: Sequence[Subject], store: Store, look: Confirmer) -> None:
        self._subjects = subjects
        self._store = store
        self._look = look
        self._files: dict[str, _SightingFacts] = {}
        self._phrases: dict[tuple[str, ...], Vector] = {}
        self._gauges: dict[str, PhraseScorer] = {}

    def name_of(self, sighting: Sighting) -> str | None:
        entity = self._files.get(sighting.id, _SightingFacts()).entity
        return (entity.taught_name or entity.name) if entity else None

    async def matching(self, sightings: Sequence[Sighting], window: Window) -> list[list[Sighting]]:
        """For each subject, those that it describes."""
        own = [one for one in sightings if any(one.label in subject.labels for subject in self._subjects)]
        self._files = {one.id: self._files.get(one.id) or _SightingFacts() for one in own}
        stale = [one for one in own if self._is_stale(one)]
        # Read apart, a car that has stood for a week does not widen the window of the rest.
        for old in (one for one in stale if one.start < window.since):
            await self._read([old], window)
        await self._read([one for one in stale if one.start >= window.since], window)
        return [
            [one for one in own if one.label in subject.labels and await self._fits(one, index)]
            for index, subject in enumerate(self._subjects)
        ]

    async def is_real(self, sighting: Sighting) -> bool:
        """The embedder must agree with the detector. Where it does not, the vision model decides.

        A far figure is too small for either, and is believed once it has walked, which no coat on a hook does.
        """
        if isinstance(sighting, Untracked):
            return True
        file = self._files.get(sighting.id, _SightingFacts())
        is_found_again = sighting.end - sighting.start >= FOUND_AGAIN_SECONDS
        if not file.crops or (is_found_again and sighting.label == "person" and has_moved(sighting)):
            return is_found_again
        if file.is_real is None:
            thing = with_article(sighting.label)
            lift = await self._lift(file, thing)
            file.is_real = lift >= LIKELY or await self._says_yes(file, thing, LEANS_TO_YES)
        return file.is_real

    def _is_stale(self, sighting: Sighting) -> bool:
        unread = sighting.end - self._files[sighting.id].read_until
        return unread > (0 if sighting.end - sighting.start < CROPS_SECONDS else NAMING_SECONDS)

    async def _read(self, sightings: Sequence[Sighting], window: Window) -> None:
        if not sightings:
            return
        crops: dict[str, list[Crop]] = {}
        if young := [one for one in sightings if self._files[one.id].read_until < one.start + CROPS_SECONDS]:
            time_range = min(one.start for one in young), max(one.start for one in young) + CROPS_SECONDS
            for crop in await self._store.read(Crop, Window(window.streams, *time_range, window.at)):
                if crop.vector is not None:
                    crops.setdefault(crop.sighting, []).append(crop)
        entities = {one.sighting.id: one.entity for one in await identify(self._store, sightings)}
        for sighting in sightings:
            file, entity = self._files[sighting.id], entities.get(sighting.id)
            file.entity, file.is_wrong = entity, sighting.id not in entities
            # Its name is given just after it is stored, so an unnamed one is read again.
            file.read_until = sighting.end if entity or not sighting.present else sighting.end - 1e-3
            if len(own := crops.get(sighting.id, [])) > len(file.crops):
                file.crops, file.is_real = own, file.is_real or None
                file.fits = {index: True for index, fits in file.fits.items() if fits}

    async def _fits(self, sighting: Sighting, index: int) -> bool:
        subject, file = self._subjects[index], self._files[sighting.id]
        if (
            file.is_wrong
            or (subject.name and not (file.entity and _is_meant(file.entity, subject)))
            or (sighting.monochrome and (subject.attributes or any(map(names_colour, subject.traits))))
            or not goes_so(sighting, subject)
        ):
            return False
        if index not in file.fits:
            file.fits[index] = await self._looks_so(sighting, subject, file)
        return file.fits[index] if file.crops else file.fits.pop(index)

    async def _looks_so(self, sighting: Sighting, subject: Subject, file: _SightingFacts) -> bool:
        if subject.attributes:
            seen = await self._probabilities(file, colour_phrases(sighting.label, subject.part)) if file.crops else None
            chances = weigh_colours(sighting, subject.part, seen)
            if not (chances and has_colour(chances, subject.attributes)):
                return False
        if not file.crops:
            return not (subject.narrower or subject.traits)
        if subject.narrower:
            nouns = (subject.noun, *(rivals_of(subject.noun) or subject.labels))
            seen = await self._probabilities(file, [f"a photo of {with_article(noun)}" for noun in nouns])
            if seen[0] / (seen[0] + seen[1:].max()) < SURE_OF_KIND:
                return False
        plain = with_article(sighting.label)
        for trait in subject.traits:
            described, is_likely = f"{plain} {trait}", await self._lift(file, trait.partition(" ")[2]) >= LIKELY
            is_likely = is_likely or (await self._probabilities(file, [described, plain]))[0] >= SURE_OF_KIND
            if not (is_likely and await self._says_yes(file, described, TRAIT_PROBABILITY)):
                return False
        return True

    async def _lift(self, file: _SightingFacts, thing: str) -> float:
        # Kept, so that an alert does not wait for the embedder, which an arrival keeps busy.
        if thing not in self._gauges:
            self._gauges[thing] = await measure(self._look.models, [thing])
        return float(self._gauges[thing].lifts([to_view(crop) for crop in file.crops]).max())

    async def _says_yes(self, file: _SightingFacts, thing: str, least_chance: float) -> bool:
        if (image := await self._look.picture(file.crops[-1])) is None:
            return True
        return await self._look.models.chance_of_yes(image, f"Is this {thing}?") >= least_chance

    async def _probabilities(self, file: _SightingFacts, phrases: Sequence[str]) -> Vector:
        if (key := tuple(phrases)) not in self._phrases:
            models = self._look.models
            self._phrases[key] = await models.embed_phrases(phrases) * await models.logit_scale()
        logits = np.array([crop.vector for crop in file.crops]) @ self._phrases[key].T
        return np.asarray(softmax(logits, axis=1).mean(axis=0))


def _is_meant(entity: Entity, subject: Subject) -> bool:
    """Whoever has the same name on another day or camera is meant too."""
    return entity.id in subject.individuals or subject.name == entity.taught_name
