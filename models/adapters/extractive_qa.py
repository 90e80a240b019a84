"""Extractive question answering: the span of a passage that answers a question."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Encoding

from framelore.config.models import ModelSettings
from framelore.models.runtime.network import open_network
from framelore.models.runtime.preprocess import open_tokenizer, to_tokens
from framelore.models.skills import Span

WINDOW_TOKENS = 384
"""What readers are trained on. A longer passage is read in windows."""
OVERLAP_TOKENS = 96
MAX_QUESTION_TOKENS = 64
MAX_ANSWER_TOKENS = 40
NO_ANSWER = Span("", 0, 0, -100.0)
"""For a passage with no words."""


class ExtractiveReader:
    def __init__(self, settings: ModelSettings) -> None:
        self._network = open_network(settings, "reader", "reader")
        self._tokenizer = open_tokenizer(self._network.metadata)

    def read(self, question: str, passages: Sequence[str]) -> list[Span]:
        asked = self._tokenizer.encode(question, add_special_tokens=False)
        if len(asked) > MAX_QUESTION_TOKENS:
            question = question[: asked.offsets[MAX_QUESTION_TOKENS][0]]
        return [self._read(question, passage) if passage.strip() else NO_ANSWER for passage in passages]

    def _read(self, question: str, passage: str) -> Span:
        offsets = self._tokenizer.encode(passage, add_special_tokens=False).offsets
        room = WINDOW_TOKENS - MAX_QUESTION_TOKENS
        spans = []
        for first in range(0, max(len(offsets) - OVERLAP_TOKENS, min(len(offsets), 1)), room - OVERLAP_TOKENS):
            window = offsets[first : first + room]
            begin, end = window[0][0], window[-1][1]
            spans.append(self._best_span(self._tokenizer.encode(question, passage[begin:end]), passage, begin))
        return max(spans, key=lambda span: span.margin, default=NO_ANSWER)

    def _best_span(self, encoding: Encoding, passage: str, shift: int) -> Span:
        (starts,), (ends,) = self._network(to_tokens(encoding))
        inside = [index for index, sequence in enumerate(encoding.sequence_ids) if sequence == 1]
        scores = starts[inside, None] + ends[None, inside]
        short_and_forward = np.tril(np.triu(np.ones_like(scores, bool)), MAX_ANSWER_TOKENS - 1)
        first, last = np.unravel_index(np.where(short_and_forward, scores, -np.inf).argmax(), scores.shape)
        start, end = shift + encoding.offsets[inside[first]][0], shift + encoding.offsets[inside[last]][1]
        start = end - len(passage[start:end].lstrip())
        return Span(passage[start:end], start, end, float(scores[first, last] - starts[0] - ends[0]))
