"""Answers from writing in the picture: titles, signs and captions, as OCR found them."""

from collections.abc import Sequence
from dataclasses import replace

from framelore.ingest.types.geometry import around, square_around
from framelore.ingest.types.images import crop
from framelore.ingest.types.observations import ScreenText
from framelore.memory.search.search import search_text
from framelore.query.embedded.extraction import SURE_MARGIN
from framelore.query.grammar.open.answer_spans import fits, share_said
from framelore.query.grammar.open.terms import WRITING_WORDS
from framelore.query.tools.frames import views_at
from framelore.query.tools.phrase_scorer import LIKELY, measure
from framelore.query.tools.views import image_of, with_vectors
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.query import Focus
from framelore.query.types.sentences import shorten

MOST_TEXTS = 12
LATELY_SECONDS = 2.0
"""Writing that was read this lately is still on screen "now"."""
MOST_QUOTED_WORDS = 30


async def read_signs(context: QueryContext, focus: Focus) -> Result | None:
    """None where no writing answers the question."""
    if not (texts := await _screen_texts(context)):
        return None
    models = context.models
    parses = await models.parse([text.text for text in texts])
    terms = [term for term in focus.terms if term.lemma.lower() not in WRITING_WORDS]
    terms = list(focus.quoted) or terms
    shares = [share_said(terms, parse.tokens) if terms else 0.0 for parse in parses]
    if focus.sort in ("truth", "date"):
        found = [text for text, share in zip(texts, shares, strict=True) if share == 1]
        return _tell(context, found[0], value=True if focus.sort == "truth" else None) if found else None
    if not focus.written:
        for text, parse, share in zip(texts, parses, shares, strict=True):
            span = (await models.read(context.query.text, [text.text]))[0] if share >= 0.5 else None
            if span and span.margin >= SURE_MARGIN and fits(focus, parse, span.start, span.end):
                return _tell(context, text)
        return None
    if focus.sort not in ("thing", "name", "count"):
        return None
    placed = await _placed(context, focus, texts)
    best = max(texts, key=lambda t: (shares[texts.index(t)], placed[t.id] + _prominence(t)))
    # Asked for a number plate, it must not give the number on a bin.
    is_meant = not focus.things or shares[texts.index(best)] == 1 or placed[best.id] >= LIKELY
    return _tell(context, best) if is_meant else None


async def _screen_texts(context: QueryContext) -> list[ScreenText]:
    store, window = context.store, context.window
    texts = await store.latest(ScreenText, window, MOST_TEXTS + 1)
    if context.query.now:
        return [text for text in texts if text.end >= window.until - LATELY_SECONDS][-1:]
    if len(texts) > MOST_TEXTS:
        hits = await search_text(store, context.models, context.query.text, window, MOST_TEXTS, (ScreenText,))
        texts = sorted((hit.record for hit in hits if isinstance(hit.record, ScreenText)), key=lambda t: t.start)
    return texts


async def _placed(context: QueryContext, focus: Focus, texts: Sequence[ScreenText]) -> dict[str, float]:
    """How much the picture round each text looks like what the question says that it is written on."""
    placed = dict.fromkeys((text.id for text in texts), 0.0)
    scorer = await measure(context.models, focus.things or [focus.text])
    for text in texts if focus.things else ():
        for view in (await views_at(context, text.stream, [text.start]))[:1]:
            if text.lines and (image := await image_of(context, view)) is not None:
                part = crop(image, square_around(around([line.box for line in text.lines]), image))
                views = await with_vectors(context, [replace(view, image=part, vector=None)])
                placed[text.id] = float(scorer.lifts(views).max())
    return placed


def _prominence(text: ScreenText) -> float:
    """In the units of a lift: letters a tenth of the frame high count for one."""
    return 10 * max((line.box.bottom - line.box.top for line in text.lines), default=0)


def _tell(context: QueryContext, text: ScreenText, value: bool | None = None) -> Result:
    words = shorten(text.text, MOST_QUOTED_WORDS)
    told = f"“{' '.join(words.split())}” is on screen at {context.tell_start(text)}."
    citation = Citation(text.stream, text.start, text.end, "screen_text", text.text)
    return Result(f"Yes, {told}" if value else told, value=value, citations=(citation,), route="speech.writing")
