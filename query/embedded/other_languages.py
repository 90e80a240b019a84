"""Speech or questions in other languages. The parser and the reader know English, so the answer is a quotation."""

from collections.abc import Sequence
from contextlib import suppress

from babel import Locale
from num2words import num2words

from framelore.memory.types.text import words_of
from framelore.query.embedded.topic_search import rank_sentences
from framelore.query.tools.passages import Passage
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.query import Focus
from framelore.query.types.sentences import tell_list

LEAST_LIKENESS = 0.3
"""Cosine of a question with the sentence that answers it. Unrelated pairs lie under 0.15."""
LEAST_WITH_SHARED_WORDS = 0.2
"""Enough where the two also share two long words, as a short question does with a long sentence."""
STEM_LETTERS = 5
QUANTITY_OPENINGS = ("How many", "How much", "How old", "How long", "How high", "How far", "Which year")
OTHER_OPENINGS = ("What is", "Who is", "Where is", "Why is", "When is", "Which one", "How is", "How does", "Is it")
SPELT_NUMBERS = (*range(2, 21), *range(30, 101, 10), 1000)
MOST_WORDS = 40


async def closest_words(context: QueryContext, focus: Focus, passages: Sequence[Passage]) -> Passage | None:
    """None where no sentence is near the question, or a figure is asked for and none was said."""
    best = (await rank_sentences(context.models, passages, context.query.text, ()))[0]
    context.report("listen", f"The closest sentence has a likeness of {best.likeness:.2f}.")
    words = best.passage.around(best.indexes, MOST_WORDS, more=1)
    shared = _long_stems(context.query.text) & _long_stems(best.sentence.text)
    least = LEAST_LIKENESS if len(shared) < 2 else LEAST_WITH_SHARED_WORDS
    if best.likeness < least or (not _has_number(words) and await _asks_quantity(context, focus)):
        return None
    return words


def _long_stems(text: str) -> set[str]:
    return {word[:STEM_LETTERS] for word in words_of(text.lower()) if len(word) >= STEM_LETTERS}


async def _asks_quantity(context: QueryContext, focus: Focus) -> bool:
    """Sentence vectors are multilingual, so a question's first two words lie near their English twins."""
    if context.query.language == "en":
        return focus.sort in ("count", "measure")
    opening = " ".join(words_of(context.query.text)[:2])
    vectors = await context.models.embed_sentences([opening, *QUANTITY_OPENINGS, *OTHER_OPENINGS])
    return int((vectors[1:] @ vectors[0]).argmax()) < len(QUANTITY_OPENINGS)


def _has_number(words: Passage) -> bool:
    spelt: set[str] = set()
    with suppress(NotImplementedError):
        spelt = {num2words(number, lang=words.language) for number in SPELT_NUMBERS}
    return any(word in spelt or any(map(str.isdigit, word)) for word in words_of(words.text.lower()))


def tell_languages(passages: Sequence[Passage]) -> Result | None:
    names = Locale("en").languages
    heard = {names[passage.language]: passage for passage in passages if passage.language in names}
    citations = tuple(passage.part(passage.sentences[0]).cite() for passage in heard.values())
    text = f"The speech is in {tell_list(list(heard))}."
    return Result(text, citations=citations, route="speech.fact") if heard else None
