"""Answers from words: speech, subtitles and writing on screen."""

from collections.abc import Sequence

from framelore.ingest.types.observations import Utterance
from framelore.query.computed.absence import unheard
from framelore.query.embedded.extraction import extract, judge_truth, tell_extract
from framelore.query.embedded.other_languages import closest_words, tell_languages
from framelore.query.embedded.placing import place_landmark, places_said
from framelore.query.embedded.quoting import is_found, is_of_stranger, quote_if_borne_out, quote_topic
from framelore.query.embedded.screen_text import read_signs
from framelore.query.embedded.topic_search import (
    AKIN_MEANING,
    LIKE_MEANING,
    rank_sentences,
    reranked,
)
from framelore.query.grammar.open.answer_spans import denies, is_number, same_word, share_said
from framelore.query.grammar.open.topics import TOLD_IN_SENTENCES
from framelore.query.tools.passages import Passage, last_words, read_interval, tell_said
from framelore.query.tools.retrieval import Ranking, find_passages
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.query import Focus

QUOTED_WORDS = 40
CLOSEST, CLOSEST_WORDS = 3, 28
BESIDE_SECONDS = 60.0
"""How far from a landmark the next or the last words may lie."""
NOT_SAID = Result("I found no answer in what was said.", known=False)


async def answer_from_words(context: QueryContext, focus: Focus, ranking: Ranking) -> Result:
    on_screen = focus.written and not focus.spoken
    if on_screen and (sign := await read_signs(context, focus)):
        return sign
    result = await _from_speech(context, focus, ranking) if ranking.passages else await _from_silence(context, focus)
    if not result.known and not on_screen and not focus.spoken:
        return await read_signs(context, focus) or result
    return result


async def _from_silence(context: QueryContext, focus: Focus) -> Result:
    if not await context.covered("hearing"):
        return Result("No sound was recorded, so I can't tell what was said.", known=False, final=focus.spoken)
    if focus.sort == "truth" and focus.spoken and not focus.negative:
        return await unheard(context, "no speech was heard")
    return Result("No speech was heard.", known=False, final=focus.spoken)


async def _from_speech(context: QueryContext, focus: Focus, ranking: Ranking) -> Result:
    query, passages, breadth = context.query, ranking.passages, ranking.topic.breadth
    if focus.noun == "language" and not focus.things and (languages := tell_languages(passages)):
        return languages
    english = [passage for passage in passages if passage.language in ("en", "")]
    if query.language != "en" or not english:
        return await _across_languages(context, focus, passages)
    if is_of_stranger(ranking):
        text = f"I don't know which speaker is {ranking.topic.teller}, if any. A speaker can be given that name."
        closest = quote_topic(context, ranking)
        return Result(text, known=False, citations=closest.citations[:CLOSEST] if closest else ())
    is_told = focus.sort in TOLD_IN_SENTENCES
    is_placed = focus.spoken and focus.sort == "thing" and (focus.beside or (focus.end and not focus.terms))
    if breadth == "summary" or (not is_placed and (breadth == "passage" or (is_told and ranking.speaker))):
        if is_found(ranking) and (quoted := quote_topic(context, ranking)):
            return quoted
        # The reader would take anybody's words, and give a few of them for a summary.
        if breadth == "summary" or ranking.speaker:
            return await _closest(context, focus, english)
    result = await _from_english(context, focus, english)
    if result != NOT_SAID:
        return result
    if foreign := [passage for passage in passages if passage not in english]:
        return await _across_languages(context, focus, foreign)
    # A reason or a way is often told by whole sentences, and by no span of them.
    is_explained = focus.sort in ("reason", "manner") and len(focus.terms) > 1 and not focus.noun
    may_quote = is_explained and not (focus.seeable and await context.covered("sight"))
    return (quote_if_borne_out(context, ranking) if may_quote else None) or await _closest(context, focus, english)


async def _from_english(context: QueryContext, focus: Focus, passages: Sequence[Passage]) -> Result:
    if focus.sort == "truth":
        return await _verify(context, focus, passages)
    if focus.spoken and focus.beside and focus.sort == "thing":
        return await _beside(context, *focus.beside)
    if focus.spoken and focus.sort == "thing" and all(term.lemma in ("person", "people") for term in focus.terms):
        return await _quote_plainly(context, focus, passages)
    asks_moment = focus.sort == "date" and not (focus.future and not focus.spoken) and not focus.noun
    if not (focus.spoken and (asks_moment or (focus.topical and focus.sort == "thing"))) and (
        found := await extract(context, focus, passages)
    ):
        return tell_extract(context, focus, found)
    if asks_moment:
        return await _when_said(context, focus, passages)
    if focus.spoken and focus.sort == "thing" and focus.topical:
        remarks = await rank_sentences(context.models, passages, focus.topic, focus.terms)
        if remarks[0].on_topic:
            return _quote(context, remarks[0].passage.around(remarks[0].indexes, QUOTED_WORDS, more=1))
    return NOT_SAID


async def _closest(context: QueryContext, focus: Focus, passages: Sequence[Passage]) -> Result:
    """Unknown, with the sentences that come nearest. A figure or a name in them would pass for the answer."""
    remarks = await rank_sentences(context.models, passages, focus.topic, focus.terms) if focus.terms else []
    near = [one for one in remarks if one.share > 0 or one.likeness >= LIKE_MEANING]
    if not near or (focus.seeable and await context.covered("sight")):
        return NOT_SAID
    closest = [one.sentence for one in await reranked(context.models, focus.sought.question, near)][:CLOSEST]
    text = f"I found no sure answer in what was said. The closest is {tell_said(context, closest[0])}"
    is_quoted = focus.sort in (*TOLD_IN_SENTENCES, "truth") or focus.spoken or context.query.is_summary
    text += f": {closest[0].quote(CLOSEST_WORDS)}" if is_quoted else "."
    return Result(text, known=False, citations=tuple(one.cite() for one in closest))


def _quote(context: QueryContext, words: Passage, value: bool | None = None) -> Result:
    lead = "" if value is None else "Yes. " if value else "No. "
    text = f"{lead}Said {tell_said(context, words)}: {words.quote(QUOTED_WORDS)}"
    route = "speech.passage" if value is None else "speech.truth"
    return Result(text, value=value, citations=(words.cite(),), route=route)


async def _quote_plainly(context: QueryContext, focus: Focus, passages: Sequence[Passage]) -> Result:
    """For "what did he say", with no topic: the first words where those are asked for, else the last."""
    window = context.window
    if focus.end == "first":
        stream = passages[0].stream
        first = (await read_interval(context, stream, window.since, min(passage.end for passage in passages)))[0]
        return _quote(context, _opening(first))
    return _quote(context, _closing(max(await last_words(context, QUOTED_WORDS), key=lambda passage: passage.end)))


def _opening(passage: Passage) -> Passage:
    """As many whole sentences from its start as a quotation holds."""
    ends = [sentence.stop for sentence in passage.sentences if sentence.stop <= QUOTED_WORDS]
    return passage.part(range(max(ends, default=QUOTED_WORDS)))


def _closing(passage: Passage) -> Passage:
    size = len(passage.words)
    starts = [sentence.start for sentence in passage.sentences if size - sentence.start <= QUOTED_WORDS]
    return passage.part(range(min(starts, default=size - QUOTED_WORDS), size))


async def _when_said(context: QueryContext, focus: Focus, passages: Sequence[Passage]) -> Result:
    if not (places := await places_said(context, focus, passages)):
        return NOT_SAID
    (passage, first), *others = reversed(places) if focus.end == "last" else places
    words = passage.around(first, QUOTED_WORDS // 2)
    text = f"It comes up {tell_said(context, words)}: {words.quote(QUOTED_WORDS)}"
    citations = (words.cite(), *(passage.around(indexes).cite() for passage, indexes in others))
    return Result(text, citations=citations, route="speech.passage")


async def _beside(context: QueryContext, side: str, landmark: Focus) -> Result:
    if not (mark := await place_landmark(context, landmark, await find_passages(context, landmark.text))):
        return Result(f"I can't place “{landmark.text}” in what was said.", known=False)
    for near in await read_interval(context, mark.stream, mark.start - BESIDE_SECONDS, mark.end + BESIDE_SECONDS):
        before = sum(word.start < mark.start for word in near.words)
        after = sum(word.start < mark.end for word in near.words)
        if side == "after" and after < len(near.words):
            return _quote(context, _opening(near.part(range(after, len(near.words)))))
        if side == "before" and before:
            return _quote(context, _closing(near.part(range(before))))
    return Result(f"Nothing was said just {side} that.", known=False)


async def _verify(context: QueryContext, focus: Focus, passages: Sequence[Passage]) -> Result:
    """Yes where a sentence has the question's content, and no where it denies it or gives another number."""
    if not focus.terms:
        return _quote(context, _opening(passages[0]), True) if focus.spoken else NOT_SAID
    models = context.models
    best = (await rank_sentences(models, passages, focus.topic, focus.terms))[0]
    is_topic = focus.spoken and not focus.reports and not any(term.pos in ("VERB", "NUM") for term in focus.terms)
    is_plain = best.share == 1 and is_topic
    # Fruit is mentioned by apples, but not an eagle feather by a falcon feather.
    needed = [term for term in focus.terms if (term.dep == "compound" if is_topic else term.pos == "NOUN")]
    if not is_plain and (focus.spoken or best.on_topic or best.likeness >= LIKE_MEANING):
        truth = await judge_truth(context, best.passage)
        said = (await models.parse([best.passage.text]))[0].tokens
        if truth and share_said(needed, said) < 1:
            truth = None
        if truth or (truth is False and not is_topic and best.likeness >= LIKE_MEANING):
            words = best.passage.around(best.first_word(focus.terms), QUOTED_WORDS)
            return _quote(context, words, truth)
        if not focus.spoken and best.share < 1:
            return NOT_SAID
    if not best.on_topic:
        # A statement may have been made in other words, and so may a topic that something said is like.
        is_absent = focus.spoken and not focus.reports and not await _may_have_come_up(context, focus)
        return await unheard(context, "that did not come up in what was said") if is_absent else NOT_SAID
    words = best.passage.around(best.first_word(focus.terms), QUOTED_WORDS)
    unsaid = [term for term in focus.terms if not any(same_word(term, token) for token in best.parse.tokens)]
    other_number = any(map(is_number, unsaid)) and any(map(is_number, best.parse.tokens))
    states = not focus.spoken or any(term.pos in ("VERB", "ADJ") for term in focus.terms)
    if other_number or (states and denies(best.parse, focus.terms) != focus.negative):
        return _quote(context, words, False)
    is_of_another = any(term.pos == "PROPN" or term in needed for term in unsaid)
    if is_of_another or (unsaid and not focus.spoken and best.share < 0.6):
        return NOT_SAID
    return _quote(context, words, True)


async def _may_have_come_up(context: QueryContext, focus: Focus) -> bool:
    """The passages are only a few, so a "no" takes a search of all that was said, by words and by meaning."""
    store, window = context.store, context.window
    if all([await store.match_words(Utterance, term.text, window, 1) for term in focus.terms]):
        return True
    (vector,) = await context.models.embed_sentences([focus.topic])
    # A word or two are like almost anything.
    nearest = await store.nearest(Utterance, vector, window, CLOSEST)
    return any(cosine >= AKIN_MEANING and len(one.words) > 2 for one, cosine in nearest)


async def _across_languages(context: QueryContext, focus: Focus, passages: Sequence[Passage]) -> Result:
    if (words := await closest_words(context, focus, passages)) is None:
        return NOT_SAID
    # A quotation shows that a topic came up, but not whether it was affirmed.
    return _quote(context, words, True if focus.sort == "truth" and focus.spoken else None)
