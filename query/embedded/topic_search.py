"""Finds the sentences of a transcript that are about a topic, by keywords and by embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass

from framelore.models.client import Models
from framelore.models.skills import Parse, Token
from framelore.query.grammar.open.answer_spans import same_word, share_said
from framelore.query.tools.passages import Passage

SAME_MEANING = 0.6
"""Cosine of sentence vectors at which a sentence is on the topic with none of its words."""
LIKE_MEANING = 0.35
"""Enough where half of the topic's words are there too."""
AKIN_MEANING = 0.45
"""From here a sentence may be on the topic in other words, so that "it did not come up" can't be said."""
RERANKED = 16
LOGITS_PER_COSINE = 8.0
NEAR_BEST = 0.85
"""The share of the best strength at which an earlier sentence counts as the first on its topic."""


@dataclass(frozen=True)
class TopicMatch:
    passage: Passage
    indexes: range
    parse: Parse
    share: float
    """Of the topic's words, how many it has."""
    likeness: float
    """The cosine similarity of its embedding and the topic's."""

    @property
    def sentence(self) -> Passage:
        return self.passage.part(self.indexes)

    @property
    def strength(self) -> float:
        return self.share + self.likeness

    @property
    def on_topic(self) -> bool:
        return self.share == 1 or self.likeness >= (LIKE_MEANING if self.share >= 0.5 else SAME_MEANING)

    @property
    def is_close(self) -> bool:
        """Half of the words may be no more than the topic's noun, which comes up all the time."""
        return self.share > 0.5 or self.likeness >= SAME_MEANING

    def first_word(self, terms: Sequence[Token]) -> range:
        """Where in the passage the topic comes up."""
        token = next((t for t in self.parse.tokens if any(same_word(term, t) for term in terms)), None)
        index = self.indexes.start + (self.sentence.locate(token.offset, token.offset + 1).start if token else 0)
        return range(index, index + 1)


async def rank_sentences(
    models: Models, passages: Sequence[Passage], topic: str, terms: Sequence[Token]
) -> list[TopicMatch]:
    """Every sentence of the passages, strongest first."""
    places = {(p.stream, p.part(indexes).start): (p, indexes) for p in passages for indexes in p.sentences}.values()
    texts = [passage.part(indexes).text for passage, indexes in places]
    if not texts:
        return []
    vectors = await models.embed_sentences([topic, *texts])
    remarks = [
        TopicMatch(passage, indexes, parse, share_said(terms, parse.tokens) if terms else 0, float(vector @ vectors[0]))
        for (passage, indexes), parse, vector in zip(places, await models.parse(texts), vectors[1:], strict=True)
    ]
    return sorted(remarks, key=lambda remark: -remark.strength)


async def reranked(models: Models, question: str, remarks: Sequence[TopicMatch]) -> list[TopicMatch]:
    """By meaning and by the reranker together, since each alone is misled by one shared word."""
    remarks = remarks[:RERANKED]
    logits = await models.rerank(question, [remark.sentence.text for remark in remarks])
    pairs = sorted(zip(remarks, logits, strict=True), key=lambda pair: -pair[0].likeness - pair[1] / LOGITS_PER_COSINE)
    return [remark for remark, _ in pairs]


def best_in_order(ranked: Sequence[TopicMatch]) -> list[TopicMatch]:
    """Those on the topic and about as strong as the best, earliest first."""
    fitting = [remark for remark in ranked if remark.on_topic]
    close = [remark for remark in fitting if remark.strength >= NEAR_BEST * fitting[0].strength]
    return sorted(close, key=lambda remark: remark.sentence.start)
