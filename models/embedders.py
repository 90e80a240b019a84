"""Vectors of pictures, and of phrases in the same space."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.inputs import open_tokenizer, to_pixels, unit_rows
from framelore.models.network import Network, open_network
from framelore.models.skills import Image, Vector

REMEMBERED_PHRASES = 4096
"""Labels and colours are asked for again and again. Each takes about 3 kB."""


class ImageEmbedder:
    def __init__(self, network: Network) -> None:
        self._network = network

    def embed_images(self, images: Sequence[Image]) -> Vector:
        facts = self._network.facts
        return unit_rows([self._network(to_pixels(image, facts["side"], facts["side"], facts))[0] for image in images])


def load_image_half(settings: ModelSettings) -> ImageEmbedder:
    return ImageEmbedder(open_network(settings, "image_text", "image_half"))


def load_appearance(settings: ModelSettings) -> ImageEmbedder:
    return ImageEmbedder(open_network(settings, "appearance", "appearance"))


class PhraseEmbedder:
    def __init__(self, settings: ModelSettings) -> None:
        self._network = open_network(settings, "image_text", "text_half")
        self._tokenizer = open_tokenizer(self._network.facts)
        self._tokenizer.enable_truncation(self._network.facts["length"])
        self._tokenizer.enable_padding(length=self._network.facts["length"], pad_id=self._network.facts["pad"])
        self._remembered = lru_cache(REMEMBERED_PHRASES)(self._embed)

    def embed_phrases(self, phrases: Sequence[str]) -> Vector:
        return unit_rows([self._remembered(phrase.lower()) for phrase in phrases])

    def logit_scale(self) -> float:
        return self._network.facts["logit_scale"]

    def _embed(self, phrase: str) -> NDArray[np.float32]:
        return self._network(np.array([self._tokenizer.encode(phrase).ids], np.int64))[0]
