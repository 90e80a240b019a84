"""Search by meaning, by picture, and for exact words."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from framelore.ingest.types.observations import Activity, Crop, KeyFrame, Record, ScreenText, Utterance
from framelore.memory.search.boolean_query import Expression, parse_expression, term_prefilter
from framelore.memory.search.exact_match import NEAR_SECONDS, TokenSequence
from framelore.memory.store.store import Store
from framelore.memory.types.hits import Hit
from framelore.memory.types.records import Caption
from framelore.memory.types.window import Window
from framelore.memory.views.transcript import deduplicated, transcript
from framelore.models.client import Models
from framelore.models.skills import Image, Vector

__all__ = ["Hit", "search_exact", "search_pictures", "search_text"]

# Passages that the reranker reads, and the fewest that each ranking offers. Each costs about 10 ms on two cores.
RERANKED = 24
# Reciprocal rank fusion's constant. Lower lets one ranking's best passage beat one that both rank fairly well.
RRF_K = 10
# The reranker's logit below which it sees no answer, as for any question in a language that it doesn't know. Its
# order among such passages is noise.
RELEVANT_LOGIT = -7.0
# Crops fetched for each result, since several are of one sighting.
CROPS_PER_RESULT = 4


async def search_text(
    store: Store,
    models: Models,
    text: str,
    window: Window,
    limit: int,
    kinds: Sequence[type[Record]] = (Utterance, ScreenText, Caption, Activity),
) -> list[Hit]:
    """The passages that fit the text best: found by shared words and by meaning, fused, and reranked."""
    newest = [record for kind in kinds for record in await store.latest(kind, window, 2)]
    if not newest or not text.strip() or limit <= 0:
        return []
    depth = max(2 * limit, RERANKED)
    by_words = [found for kind in kinds for found in await store.match_words(kind, text, window, depth)]
    # Words that are still being spoken, or that `at` cuts short, have no stored vector. Activity has its picture's.
    fresh = [record for record in newest if record.text and record.vector is None and not isinstance(record, Activity)]
    fresh += [record for record, _ in by_words if isinstance(record, Activity)]
    texts = list(dict.fromkeys([text, *(record.text for record in fresh)]))
    vectors = dict(zip(texts, await models.embed_sentences(texts), strict=True))
    embedded = [kind for kind in kinds if kind is not Activity]
    by_meaning = [found for kind in embedded for found in await store.nearest(kind, vectors[text], window, depth)]
    by_meaning += [(record, float(vectors[record.text] @ vectors[text])) for record in fresh]
    hits = await _without_duplicates(store, fuse(by_words, by_meaning)[:depth], window)
    return (await _rerank(models, text, hits))[:limit]


async def search_pictures(store: Store, models: Models, query: str | Image, window: Window, limit: int) -> list[Hit]:
    """The key frames, the activity and the best crop of each sighting that are most like the words or the example."""
    if not any([await store.latest(kind, window, 1) for kind in (KeyFrame, Crop, Activity)]):
        return []
    vectors: Vector = await (models.embed_phrases([query]) if isinstance(query, str) else models.embed_images([query]))
    best: dict[str, Hit] = {}
    for crop, cosine in await store.nearest(Crop, vectors[0], window, limit * CROPS_PER_RESULT):
        best.setdefault(crop.sighting, Hit.of(crop, cosine))
    whole: tuple[type[Record], ...] = KeyFrame, Activity
    others = [Hit.of(*found) for kind in whole for found in await store.nearest(kind, vectors[0], window, limit)]
    return sorted([*others, *best.values()], key=lambda hit: -hit.score)[:limit]


async def search_exact(store: Store, expression: str, window: Window) -> list[Hit]:
    """Every mention in speech, subtitles and text on screen, in time order. Raises InputError on a bad expression."""
    parsed = await asyncio.to_thread(parse_expression, expression)
    around = replace(window, since=window.since - NEAR_SECONDS, until=window.until + NEAR_SECONDS)
    spoken = await store.around_words(Utterance, term_prefilter(parsed), around, NEAR_SECONDS)
    shown = await store.around_words(ScreenText, term_prefilter(parsed), around, 0)
    hits = await asyncio.to_thread(_mentions, parsed, spoken, shown)
    return [hit for hit in hits if hit.end >= window.since and hit.start <= window.until]


def fuse(*rankings: Sequence[tuple[Record, float]]) -> list[Hit]:
    """By rank alone, since the rankings' scores have nothing in common. The first in all of them scores 1."""
    records: dict[str, Record] = {}
    scores: defaultdict[str, float] = defaultdict(float)
    for ranking in rankings:
        for rank, (record, _) in enumerate(sorted(ranking, key=lambda found: -found[1])):
            records[record.id] = record
            scores[record.id] += RRF_K / (RRF_K + rank) / len(rankings)
    return [Hit.of(records[key], scores[key]) for key in sorted(scores, key=lambda key: -scores[key])]


async def _without_duplicates(store: Store, hits: Sequence[Hit], window: Window) -> list[Hit]:
    """Where subtitles were found, drop the speech that subtitles stand for."""
    utterances = [hit.record for hit in hits if isinstance(hit.record, Utterance)]
    subtitled = {utterance.stream for utterance in utterances if utterance.source == "subtitles"}
    kept = []
    for hit in hits:
        if isinstance(hit.record, Utterance) and hit.record.source == "speech" and hit.record.stream in subtitled:
            spoken = await transcript(store, Window((hit.record.stream,), hit.start, hit.end, window.at))
            if all(utterance.id != hit.record.id for utterance in spoken):
                continue
        kept.append(hit)
    return kept


async def _rerank(models: Models, text: str, hits: Sequence[Hit]) -> list[Hit]:
    """The reranker knows English alone, so it only reorders English passages, among the places that they hold."""
    places = [place for place, hit in enumerate(hits[:RERANKED]) if _may_be_english(hit.record)]
    reranked = list(hits)
    if len(places) > 1:
        logits = dict(zip(places, await models.rerank(text, [hits[place].text for place in places]), strict=True))
        for place, source in zip(places, sorted(places, key=lambda p: -max(logits[p], RELEVANT_LOGIT)), strict=True):
            reranked[place] = replace(hits[source], score=hits[place].score)
    return reranked


def _may_be_english(record: Record) -> bool:
    return not isinstance(record, Utterance) or record.language[:2] in ("en", "")


def _mentions(expression: Expression, spoken: Sequence[Utterance], shown: Sequence[ScreenText]) -> list[Hit]:
    by_stream: defaultdict[str, list[Record]] = defaultdict(list)
    for record in [*deduplicated(spoken), *shown]:
        by_stream[record.stream].append(record)
    hits = [hit for own in by_stream.values() for hit in TokenSequence(own).find(expression)]
    return sorted(hits, key=lambda hit: (hit.start, hit.record.stream))
