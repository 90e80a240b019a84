"""Dependency parses from spaCy."""

import sys
from collections.abc import Sequence
from typing import Any

from framelore.config.models import ModelSettings
from framelore.models.runtime.download import parser_folder
from framelore.models.skills import Parse, Token


class SpacyParser:
    def __init__(self, settings: ModelSettings) -> None:
        folder = parser_folder(settings)
        # spaCy imports PyTorch if it can, which costs seconds and is of no use to its small models.
        hidden = sys.modules.setdefault("torch", None) is None  # type: ignore[arg-type]
        try:
            import spacy
        finally:
            if hidden:
                del sys.modules["torch"]
        self._pipeline = spacy.load(folder)

    def parse(self, texts: Sequence[str]) -> list[Parse]:
        # Outside a zone, spaCy keeps every word that it has ever seen.
        with self._pipeline.memory_zone():
            return [_to_parse(document) for document in self._pipeline.pipe(texts)]


def _to_parse(document: Any) -> Parse:
    tokens = tuple(
        Token(
            index=word.i,
            text=word.text,
            lemma=word.lemma_,
            pos=word.pos_,
            tag=word.tag_,
            dep=word.dep_,
            head=word.head.i,
            entity=word.ent_type_,
            offset=word.idx,
            sentence=number,
            stop=word.is_stop,
        )
        for number, sentence in enumerate(document.sents)
        for word in sentence
    )
    return Parse(document.text, tokens, tuple(range(chunk.start, chunk.end) for chunk in document.noun_chunks))
