"""Embeddings of images, and of phrases in the same space. Those of phrases are cached on disk."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.runtime.network import Network, batch_size_of, open_network, run_images
from framelore.models.runtime.preprocess import normalize_rows, open_tokenizer
from framelore.models.runtime.source import source_of
from framelore.models.skills import Image, Vector

CAPACITY = 8192
"""Phrases, of about 3 kB each. The oldest go first."""

Tokenize = Callable[[str], NDArray[np.int64]]


class PhraseCache:
    """It holds hashes and not words. Where the file is busy, damaged or read-only, it only saves no time."""

    def __init__(self, file: Path, model: str, capacity: int = CAPACITY) -> None:
        self._model, self._capacity = model, capacity
        self._database = sqlite3.connect(":memory:")
        with suppress(sqlite3.Error):
            self._database = sqlite3.connect(file, timeout=0.2)
        with suppress(sqlite3.Error):
            self._database.execute("CREATE TABLE IF NOT EXISTS phrases (key BLOB UNIQUE, vector BLOB)")

    def get(self, phrase: str) -> NDArray[np.float32] | None:
        with suppress(sqlite3.Error):
            if row := self._database.execute(
                "SELECT vector FROM phrases WHERE key = ?", [self._key(phrase)]
            ).fetchone():
                return np.frombuffer(row[0], np.float32)[None]
        return None

    def put(self, phrase: str, vector: NDArray[np.float32]) -> None:
        with suppress(sqlite3.Error), self._database:
            added = self._database.execute("REPLACE INTO phrases VALUES (?, ?)", [self._key(phrase), vector.tobytes()])
            self._database.execute("DELETE FROM phrases WHERE rowid <= ? - ?", [added.lastrowid, self._capacity])

    def _key(self, phrase: str) -> bytes:
        return hashlib.sha256(f"{self._model}\n{phrase}".encode()).digest()


class ImageEncoder:
    def __init__(self, network: Network) -> None:
        self._network = network
        self.batch_size = batch_size_of(network)

    def embed_images(self, images: Sequence[Image]) -> Vector:
        side = self._network.metadata["side"]
        return normalize_rows([row[None] for row, *_ in run_images(self._network, images, side, side)])


def load_image_text(settings: ModelSettings) -> ImageEncoder:
    return ImageEncoder(open_network(settings, "image_text", "image_half"))


def load_appearance(settings: ModelSettings) -> ImageEncoder:
    return ImageEncoder(open_network(settings, "appearance", "appearance"))


class TextEncoder:
    def __init__(self, settings: ModelSettings) -> None:
        self._network = open_network(settings, "image_text", "text_half")
        metadata = self._network.metadata
        self._tokenize = _padding_tokenizer(metadata) if "tokenizer" in metadata else _open_clip_tokenizer(settings)
        self._cache = PhraseCache(settings.cache / "phrases.sqlite", self._network.identity)

    def embed_phrases(self, phrases: Sequence[str]) -> Vector:
        return normalize_rows([self._embed(phrase.lower()) for phrase in phrases])

    def logit_scale(self) -> float:
        return self._network.metadata["logit_scale"]

    def _embed(self, phrase: str) -> NDArray[np.float32]:
        if (vector := self._cache.get(phrase)) is None:
            (vector,) = self._network(self._tokenize(phrase))
            self._cache.put(phrase, vector)
        return vector


def _padding_tokenizer(metadata: dict[str, Any]) -> Tokenize:
    """SigLIP reads its vector at the last position, so it needs the padding that it was trained with."""
    tokenizer = open_tokenizer(metadata)
    tokenizer.enable_truncation(metadata["length"])
    tokenizer.enable_padding(length=metadata["length"], pad_id=metadata["pad"])
    return lambda phrase: np.array([tokenizer.encode(phrase).ids], np.int64)


def _open_clip_tokenizer(settings: ModelSettings) -> Tokenize:
    import open_clip

    tokenizer = open_clip.get_tokenizer(f"local-dir:{source_of(settings, 'image_text').folder}")
    return lambda phrase: tokenizer([phrase]).numpy()
