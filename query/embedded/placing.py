"""Finds the moment at which something is said, also where the question puts it in other words."""

from collections.abc import Sequence

from framelore.query.embedded.extraction import LEAST_MARGIN, judge_truth
from framelore.query.embedded.topic_search import best_in_order, rank_sentences, reranked
from framelore.query.tools.passages import Passage
from framelore.query.types.context import QueryContext
from framelore.query.types.query import Focus
from framelore.query.types.sentences import with_article

PUT_TO_REASONER = 2
REASONER_WORDS = 60
SURE_OF_PARAPHRASE = 0.75
"""The reasoner's chance of "yes". No score of the searches tells a paraphrase from a topic that never came up."""

Place = tuple[Passage, range]
"""Words of a passage."""


async def places_said(context: QueryContext, focus: Focus, passages: Sequence[Passage]) -> list[Place]:
    """Earliest first, but for a paraphrase, where the likeliest is."""
    ranked = await rank_sentences(context.models, passages, focus.topic, focus.terms)
    remarks = best_in_order(ranked)
    found = [remark for remark in remarks if remark.share == 1]
    # Unless speech is what is asked about, a word or two may as well be something to see.
    if not found and focus.whether and len(focus.terms) > (1 if focus.spoken else 2):
        for remark in (await reranked(context.models, focus.text, ranked))[:PUT_TO_REASONER]:
            around = remark.passage.around(remark.indexes, REASONER_WORDS, more=1)
            if await judge_truth(context, around, focus.whether, SURE_OF_PARAPHRASE):
                found.append(remark)
        found.sort(key=lambda remark: remark.sentence.start if focus.end else 0)
    if not found and focus.spoken:
        found = [remark for remark in remarks if remark.is_close]
    return [(one.passage, one.first_word(focus.terms)) for one in found] or await _instance(context, focus, passages)


async def place_landmark(context: QueryContext, landmark: Focus, passages: Sequence[Passage]) -> Passage | None:
    """The sentence that "after the bell" counts from."""
    remarks = await rank_sentences(context.models, passages, landmark.text, landmark.terms)
    if remarks and remarks[0].on_topic:
        return remarks[0].sentence
    return next((passage.around(words) for passage, words in await _instance(context, landmark, passages)), None)


async def _instance(context: QueryContext, focus: Focus, passages: Sequence[Passage]) -> list[Place]:
    """A countdown or a greeting is said without being named. The reader finds it, and the reasoner must agree."""
    if [term.pos for term in focus.terms] != ["NOUN"] or focus.topical or not passages:
        return []
    spans = await context.models.read(f"What is the {focus.topic}?", [passage.text for passage in passages])
    question = f"Is this {with_article(focus.topic)}?"
    for span, passage in sorted(zip(spans, passages, strict=True), key=lambda pair: -pair[0].margin):
        if span.margin >= LEAST_MARGIN and span.text.strip():
            words = passage.locate(span.start, span.end)
            if await judge_truth(context, passage.around(words), question):
                return [(passage, words)]
    return []
