"""Answers from writing in the picture: titles, signs and captions, as OCR found them."""

from collections.abc import Sequence

from framelore.ingest.types.observations import ScreenText
from framelore.memory.search.search import search_text
from framelore.query.embedded.answer_spans import fits, share_said
from framelore.query.embedded.extraction import SURE_MARGIN
from framelore.query.grammar.focus import Focus
from framelore.query.grammar.terms import QUOTED, WRITING_WORDS
from framelore.query.tools.phrase_scorer import measure
from framelore.query.tools.views import key_views
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.sentences import shorten, tell_moment

MOST_TEXTS = 12
LATELY_SECONDS = 2.0
"""Writing that was read this lately is still on screen "now"."""
MOST_QUOTED_WORDS = 30


async def read_signs(context: QueryContext, focus: Focus) -> Result | None:
    """None where no writing answers the question."""
    texts = await _screen_texts(context)
    if not texts:
        return None
    models = context.resources.models
    parses = await models.parse([text.text for text in texts])
    terms = [term for term in focus.terms if term.lemma.lower() not in WRITING_WORDS]
    if quoted := QUOTED.search(context.parse.text):
        terms = [t for t in context.parse.tokens if quoted.start() < t.offset < quoted.end() and t.text.isalnum()]
    shares = [share_said(terms, parse.tokens) if terms else 0.0 for parse in parses]
    if focus.sort == "truth" or context.plan.want == "time":
        found = [text for text, share in zip(texts, shares, strict=True) if share == 1]
        return _tell(context, found[0], value=True if focus.sort == "truth" else None) if found else None
    if not focus.written:
        for text, parse, share in zip(texts, parses, shares, strict=True):
            span = (await models.read(context.plan.text, [text.text]))[0] if share >= 0.5 else None
            if span and span.margin >= SURE_MARGIN and fits(focus, parse, span.start, span.end):
                return _tell(context, text)
        return None
    if focus.sort not in ("thing", "name", "count"):
        return None
    placed = await _placed(context, focus, texts)
    return _tell(context, max(texts, key=lambda t: (shares[texts.index(t)], placed[t.id] + _prominence(t))))


async def _screen_texts(context: QueryContext) -> list[ScreenText]:
    store, window = context.resources.store, context.window
    texts = await store.latest(ScreenText, window, MOST_TEXTS + 1)
    if context.plan.now:
        return [text for text in texts if text.end >= window.until - LATELY_SECONDS]
    if len(texts) > MOST_TEXTS:
        hits = await search_text(store, context.resources.models, context.plan.text, window, MOST_TEXTS, (ScreenText,))
        texts = sorted((hit.record for hit in hits if isinstance(hit.record, ScreenText)), key=lambda t: t.start)
    return texts


async def _placed(context: QueryContext, focus: Focus, texts: Sequence[ScreenText]) -> dict[str, float]:
    """How well the picture behind each text fits what the question says of it, as in "on the blue door"."""
    placed = dict.fromkeys((text.id for text in texts), 0.0)
    if len(texts) > 1 and focus.claim.phrase:
        scorer = await measure(context.resources.models, [focus.claim.phrase])
        for text in texts:
            views = await key_views(context, (text.stream, text.start, text.end))
            placed[text.id] = float(max(scorer.lifts(views)[:, 0], default=0))
    return placed


def _prominence(text: ScreenText) -> float:
    """In the units of a lift: letters a tenth of the frame high count for one."""
    return 10 * max((line.box.bottom - line.box.top for line in text.lines), default=0)


def _tell(context: QueryContext, text: ScreenText, value: bool | None = None) -> Result:
    words = shorten(text.text, MOST_QUOTED_WORDS)
    told = f"“{' '.join(words.split())}” is on screen at {tell_moment(context, text.stream, text.start)}."
    citation = Citation(text.stream, text.start, text.end, "screen_text", text.text)
    return Result(f"Yes, {told}" if value else told, value=value, confidence=0.7, citations=(citation,))
