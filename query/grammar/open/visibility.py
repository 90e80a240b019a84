"""Whether a picture could settle a question at all. A vision model answers one that it can't, all the same."""

import asyncio
import hashlib
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import structlog

from framelore.config.models import ModelSettings
from framelore.models.client import Models
from framelore.models.skills import Vector
from framelore.query.types.context import Resources

log = structlog.get_logger()

NEIGHBOURS = 3
UNSEEN_LEAD = 0.08
"""How much nearer a word must lie to the unseen examples than to the seen. Lower refuses more fair questions."""


@cache
def visibility_examples() -> tuple[list[str], list[str]]:
    """Words for what a picture can't settle, and for what it can."""
    file = files("framelore.query.grammar") / "rules" / "visibility.toml"
    words = tomllib.loads(file.read_text(encoding="utf-8"))["words"]
    return words["unseen"].split(), words["seen"].split()


async def abstract_among(words: Sequence[str], resources: Resources) -> list[str]:
    """Those that lie nearer in meaning to the unseen examples."""
    (unseen, seen), models = visibility_examples(), resources.models
    if not (words := [word for word in words if word.lower() not in seen]):
        return []
    vectors = await models.embed_sentences(words)
    examples = await _example_vectors(models, resources.settings.models, [*unseen, *seen], vectors.shape[1])
    unseen_near, seen_near = (
        np.sort(cosines)[:, -NEIGHBOURS:].mean(axis=1) for cosines in np.hsplit(vectors @ examples.T, [len(unseen)])
    )
    leads = zip(words, unseen_near - seen_near, strict=True)
    return [word for word, lead in leads if lead >= UNSEEN_LEAD or word.lower() in unseen]


async def _example_vectors(models: Models, settings: ModelSettings, texts: Sequence[str], dimensions: int) -> Vector:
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
