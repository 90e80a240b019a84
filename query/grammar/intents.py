"""Intent classification: a question's nearest examples, by sentence embedding."""

import asyncio
import hashlib
import tomllib
from collections.abc import Collection, Sequence
from importlib.resources import files
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import structlog

from framelore.config.models import ModelSettings
from framelore.models.client import Models
from framelore.models.skills import Vector

log = structlog.get_logger()


class Intents:
    def __init__(self, models: Models, settings: ModelSettings) -> None:
        self._models = models
        self._settings = settings
        examples = tomllib.loads(
            (files("framelore.query.grammar") / "rules" / "intents.toml").read_text(encoding="utf-8")
        )
        self._intents = [intent for intent, texts in examples.items() for _ in texts]
        self._texts = [text for texts in examples.values() for text in texts]
        self._vectors: Vector | None = None

    async def nearest(self, text: str, among: Collection[str]) -> tuple[str, float]:
        """The intent of the nearest example, and the cosine to it."""
        (vector,) = await self._models.embed_sentences([text])
        if self._vectors is None:
            self._vectors = await example_vectors(self._models, self._settings, self._texts, len(vector))
        cosines = np.where([intent in among for intent in self._intents], self._vectors @ vector, -1)
        best = int(cosines.argmax())
        return self._intents[best], float(cosines[best])


async def example_vectors(models: Models, settings: ModelSettings, texts: Sequence[str], dimensions: int) -> Vector:
    """They take seconds to make, so they are kept in the model cache."""
    key = hashlib.sha256(repr((settings.sentences, dimensions, texts)).encode()).hexdigest()[:16]
    file = settings.cache / "examples" / f"{key}.npy"
    try:
        return np.asarray(await asyncio.to_thread(np.load, file), np.float32)
    except (OSError, ValueError, EOFError):
        vectors = await models.embed_sentences(texts)
        await asyncio.to_thread(_keep, file, vectors)
        return vectors


def _keep(file: Path, vectors: Vector) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=file.parent, delete=False) as draft:
            np.save(draft, vectors)
        Path(draft.name).replace(file)
    except OSError as error:
        log.warning("the examples' vectors were not kept", reason=error.strerror)
