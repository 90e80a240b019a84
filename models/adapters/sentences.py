"""Text search: sentence embeddings, and a reranker."""

from collections.abc import Sequence

from framelore.config.models import ModelSettings
from framelore.models.runtime.network import open_network
from framelore.models.runtime.preprocess import normalize_rows, open_tokenizer, to_tokens
from framelore.models.skills import Vector


class SentenceEncoder:
    def __init__(self, settings: ModelSettings) -> None:
        self._network = open_network(settings, "sentences", "sentences")
        self._tokenizer = open_tokenizer(self._network.metadata)
        self._tokenizer.enable_truncation(self._network.metadata["length"])

    def embed_sentences(self, texts: Sequence[str]) -> Vector:
        return normalize_rows([self._network(to_tokens(self._tokenizer.encode(text)))[0] for text in texts])


class CrossEncoder:
    def __init__(self, settings: ModelSettings) -> None:
        self._network = open_network(settings, "reranker", "reranker")
        self._tokenizer = open_tokenizer(self._network.metadata)
        self._tokenizer.enable_truncation(self._network.metadata["length"])

    def rerank(self, question: str, passages: Sequence[str]) -> list[float]:
        """A logit for each passage: above 0, it more likely answers the question than not."""
        return [self._network(to_tokens(self._tokenizer.encode(question, text)))[0].item() for text in passages]
