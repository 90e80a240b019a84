"""Vectors of pictures, and of phrases in the same space."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.batches import batch_size_of, run_pictures
from framelore.models.fetch import model_folder
from framelore.models.inputs import open_tokenizer, unit_rows
from framelore.models.network import Network, open_network
from framelore.models.phrase_cache import PhraseCache
from framelore.models.skills import Image, Vector

Tokenize = Callable[[str], NDArray[np.int64]]


class ImageEmbedder:
    def __init__(self, network: Network) -> None:
        self._network = network
        self.batch_size = batch_size_of(network)

    def embed_images(self, images: Sequence[Image]) -> Vector:
        side = self._network.facts["side"]
        return unit_rows([row[None] for row, *_ in run_pictures(self._network, images, side, side)])


def load_image_half(settings: ModelSettings) -> ImageEmbedder:
    return ImageEmbedder(open_network(settings, "image_text", "image_half"))


def load_appearance(settings: ModelSettings) -> ImageEmbedder:
    return ImageEmbedder(open_network(settings, "appearance", "appearance"))


class PhraseEmbedder:
    def __init__(self, settings: ModelSettings) -> None:
        self._network = open_network(settings, "image_text", "text_half")
        facts = self._network.facts
        self._tokenize = _padding_tokenizer(facts) if "tokenizer" in facts else _open_clip_tokenizer(settings)
        self._cache = PhraseCache(settings.cache / "phrases.sqlite", self._network.identity)

    def embed_phrases(self, phrases: Sequence[str]) -> Vector:
        return unit_rows([self._embed(phrase.lower()) for phrase in phrases])

    def logit_scale(self) -> float:
        return self._network.facts["logit_scale"]

    def _embed(self, phrase: str) -> NDArray[np.float32]:
        if (vector := self._cache.get(phrase)) is None:
            (vector,) = self._network(self._tokenize(phrase))
            self._cache.put(phrase, vector)
        return vector


def _padding_tokenizer(facts: dict[str, Any]) -> Tokenize:
    """SigLIP reads its vector at the last position, so it needs the padding that it was trained with."""
    tokenizer = open_tokenizer(facts)
    tokenizer.enable_truncation(facts["length"])
    tokenizer.enable_padding(length=facts["length"], pad_id=facts["pad"])
    return lambda phrase: np.array([tokenizer.encode(phrase).ids], np.int64)


def _open_clip_tokenizer(settings: ModelSettings) -> Tokenize:
    import open_clip

    tokenizer = open_clip.get_tokenizer(f"local-dir:{model_folder(settings.image_text, 'models.image_text')}")
    return lambda phrase: tokenizer([phrase]).numpy()
