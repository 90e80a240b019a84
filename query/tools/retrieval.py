"""Finds where a topic is talked of, at three time scales: the chapter, a window of it, and the sentence."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from framelore.ingest.types.observations import Utterance
from framelore.memory.search.search import search_text
from framelore.memory.store.bm25 import best_matches
from framelore.memory.types.records import Episode
from framelore.memory.types.terms import terms, words
from framelore.memory.types.text import topic_words
from framelore.memory.views.transcript import transcript
from framelore.models.skills import Vector
from framelore.query.tools.passages import Passage, join_utterances
from framelore.query.types.context import Scope
from framelore.query.types.query import Topic

READ_WHOLE = 2000
"""Utterances, or about two hours of talk. Of more, only the chapters that a search finds are read."""
FOUND = 8
"""Chapters, and as many utterances, which bring the talk around them."""
AROUND_SECONDS = 150.0
WINDOW_WORDS = 80
PASSAGE_WORDS = 240
"""About one input of the extractive QA model. Less is quicker, and loses what a pronoun points to."""
MAX_PASSAGES = 3
CONTEXT_SECONDS = 40.0
"""Neither a window nor a passage runs on across a longer silence."""
RERANKED = 16
"""Windows. Each costs about 30 ms on two cores."""
UNSTORED = 8
"""The latest utterances that lack a vector are embedded on the spot: they are still being spoken, or `at` cuts them."""
LEAD_DECAY = 0.6
"""A topic is named, and then talked of in other words. So a window's match passes on to the next, by this share."""
WEIGHTS = {
    "window words": 1.0, "window meaning": 0.6, "setting words": 0.3, "lead": 1.5, "speaker": 6.0, "reranker": 1.0,
    "chapter words": 1.5, "chapter meaning": 0.6, "chapter summary": 0.5,
}  # fmt: skip
"""Of standard scores, but for the named speaker's share of a window and the reranker's logit."""


@dataclass(frozen=True)
class Stretch:
    """A window of whole sentences."""

    sentences: tuple[Passage, ...]
    score: float

    @cached_property
    def passage(self) -> Passage:
        own = self.sentences
        spoken = tuple(word for one in own for word in one.words)
        return replace(own[0], words=spoken, speakers=tuple(name for one in own for name in one.speakers))


@dataclass(frozen=True)
class Ranking:
    stretches: list[Stretch]
    """Best first. Each overlaps its neighbours by half."""
    topic: Topic
    """Without the speakers' names."""
    speaker: str
    """Whom the question asks about, if anyone."""
    talk: Sequence[Passage] = ()
    """All that was read."""

    @cached_property
    def passages(self) -> list[Passage]:
        """For the reader: the best windows with what surrounds them. A short transcript is taken whole."""
        if len(self.talk) <= MAX_PASSAGES and sum(len(passage.words) for passage in self.talk) < PASSAGE_WORDS:
            return list(self.talk)
        found: list[Passage] = []
        for own in (stretch.passage for stretch in self.stretches):
            if len(found) < MAX_PASSAGES and not any(_holds(passage, own) for passage in found):
                whole = next(passage for passage in self.talk if _holds(passage, own))
                first = whole.words.index(own.words[0])
                found.append(
                    whole.around(range(first, first + len(own.words)), PASSAGE_WORDS, PASSAGE_WORDS, CONTEXT_SECONDS)
                )
        return found


async def rank_talk(scope: Scope, topic: Topic) -> Ranking:
    utterances, chapters = await _read_talk(scope, f"{topic.words} {topic.setting}".strip() or topic.question)
    if not utterances:
        return Ranking([], topic, "")
    speaker, topic = _without_speakers(topic, {one.speaker for one in utterances})
    fresh = [one for one in utterances[-UNSTORED:] if one.vector is None]
    asked = [topic.words or topic.question, f"{topic.words} {topic.setting}".strip() or topic.question]
    vectors = await scope.models.embed_sentences([*asked, *(one.text for one in fresh)])
    made = {one.id: vector for one, vector in zip(fresh, vectors[2:], strict=True)}
    utterances = [replace(one, vector=made[one.id]) if one.id in made else one for one in utterances]
    talk = await asyncio.to_thread(join_utterances, utterances, scope.window.since, scope.window.until)
    ranked = await asyncio.to_thread(_rank, talk, utterances, chapters, topic, speaker, vectors)
    # The reranker finds a fact well. Asked about a topic, it prefers the line that announces it.
    return Ranking(await _rerank(scope, topic, ranked) if topic.breadth == "fact" else ranked, topic, speaker, talk)


async def find_passages(scope: Scope, text: str) -> list[Passage]:
    return (await rank_talk(scope, Topic(text, text))).passages


def apart(stretches: Sequence[Stretch], most: int) -> list[Stretch]:
    """The best that share no sentence."""
    kept: list[Stretch] = []
    for stretch in stretches:
        if len(kept) < most and not any(_overlap(stretch.passage, one.passage) for one in kept):
            kept.append(stretch)
    return kept


def _holds(whole: Passage, part: Passage) -> bool:
    return whole.stream == part.stream and part.words[0] in whole.words and part.words[-1] in whole.words


def _overlap(one: Passage, other: Passage) -> bool:
    return one.stream == other.stream and one.start < other.end and other.start < one.end


async def _read_talk(scope: Scope, text: str) -> tuple[list[Utterance], list[Episode]]:
    store, window = scope.store, scope.window
    parts = [window]
    if len(await store.columns(Utterance, window, ["start"])) > READ_WHOLE:
        parts = []
        for kind, reach in ((Episode, 0), (Utterance, AROUND_SECONDS)):
            for hit in await search_text(store, scope.models, text, window, FOUND, (kind,)):
                since, until = max(window.since, hit.start - reach), min(window.until, hit.end + reach)
                parts.append(replace(window, streams=(hit.record.stream,), since=since, until=until))
    spoken = {(one.id, one.start): one for part in parts for one in await transcript(store, part)}
    chapters = {one.id: one for part in parts for one in await store.read(Episode, part) if one.utterances}
    return sorted(spoken.values(), key=lambda one: one.start), list(chapters.values())


def _without_speakers(topic: Topic, speakers: set[str]) -> tuple[str, Topic]:
    """The speaker whom the question's opening names best. A name is not sought in what was said: few say their own."""
    opening = words(topic.opening)
    capitals = set(words(" ".join(word for word in topic.opening.split()[1:] if word[0].isupper())))
    fits: dict[str, tuple[int, int]] = {}
    for speaker in sorted(speakers):
        # An initial, or a title such as MP, only tells two speakers apart.
        long = words(" ".join(part for part in speaker.split() if len(part) > 2 or not part.isupper()))
        if long and (all(part in opening for part in long) or capitals.intersection(long)):
            said = [opening.index(part) for part in words(speaker) if part in opening]
            fits[speaker] = len(said), -min(said)
    best = [speaker for speaker, fit in fits.items() if fit == max(fits.values())]
    if len(best) != 1:
        return "", topic
    names = set(words(" ".join(speakers)))
    own = set(words(best[0]))
    kept = [word for word in topic.words.split() if not set(words(word)) <= (names if word[0].isupper() else own)]
    return best[0], replace(topic, words=" ".join(kept))


def _rank(
    talk: Sequence[Passage],
    spoken: Sequence[Utterance],
    chapters: Sequence[Episode],
    topic: Topic,
    speaker: str,
    asked: Vector,
) -> list[Stretch]:
    stretches = [Stretch(own, 0) for passage in talk for own in _windows(passage)]
    if not stretches:
        return []
    whole = [one.passage for one in stretches]
    said = [terms(one.text) for one in whole]
    meaning = _Meanings(spoken, asked.shape[1])
    signs = {
        "window words": _standard(_bm25(said, topic.words)),
        "window meaning": _standard(meaning.of(whole) @ asked[0]),
        "setting words": _standard(_bm25(said, topic.setting)),
        "speaker": np.array([one.speakers.count(speaker) / len(one.words) if speaker else 0 for one in whole]),
    }
    signs["lead"] = _lead(whole, (signs["window words"] + signs["window meaning"]) / 2)
    places = [_chapter_of(one, chapters) for one in whole]
    if chapters:
        texts = [" ".join(one.text for one in spoken if _is_in(one, chapter)) for chapter in chapters]
        told = [terms(f"{chapter.title} {text}") for chapter, text in zip(chapters, texts, strict=True)]
        for name, scores in {
            "chapter words": _bm25(told, f"{topic.words} {topic.setting}"),
            "chapter meaning": meaning.of(chapters) @ asked[1],
            "chapter summary": np.array([0 if one.vector is None else one.vector @ asked[1] for one in chapters]),
        }.items():
            # Talk that is in no chapter yet counts as average.
            signs[name] = np.append(_standard(scores), 0)[places]
    scores = sum(WEIGHTS[name] * values for name, values in signs.items())
    stretches = [replace(one, score=float(score)) for one, score in zip(stretches, np.asarray(scores), strict=True)]
    return sorted(stretches, key=lambda one: -one.score)


async def _rerank(scope: Scope, topic: Topic, ranked: list[Stretch]) -> list[Stretch]:
    """The reranker knows English alone. What it does not read stays behind what it does."""
    first = ranked[:RERANKED]
    if not first[1:] or any(one.sentences[0].language not in ("en", "") for one in first):
        return ranked
    logits = await scope.models.rerank(topic.question, [one.passage.clean for one in first])
    read = [
        replace(one, score=one.score + WEIGHTS["reranker"] * (logit - min(logits)))
        for one, logit in zip(first, logits, strict=True)
    ]
    return sorted(read, key=lambda one: -one.score) + ranked[RERANKED:]


def _windows(passage: Passage) -> list[tuple[Passage, ...]]:
    """Runs of sentences of half a window are paired, but not across a long silence."""
    runs: list[list[list[Passage]]] = []
    for indexes in passage.sentences:
        sentence = passage.part(indexes)
        if not runs or sentence.start - runs[-1][-1][-1].end > CONTEXT_SECONDS:
            runs.append([[]])
        elif sum(len(one.words) for one in runs[-1][-1]) + len(indexes) / 2 > WINDOW_WORDS / 2:
            runs[-1].append([])
        runs[-1][-1].append(sentence)
    return [(*one, *other) for run in runs for one, other in pairwise(run if run[1:] else [*run, []])]


class _Meanings:
    """The vector of an interval is the mean of its utterances', by how much each says. So nothing is embedded anew."""

    def __init__(self, spoken: Sequence[Utterance], dimensions: int) -> None:
        self._spoken = [one for one in spoken if one.vector is not None and len(one.vector) == dimensions]
        weighed = [len(topic_words(one.text, one.language or "en")) * np.asarray(one.vector) for one in self._spoken]
        self._vectors = np.array(weighed).reshape(-1, dimensions)
        self._streams = np.array([one.stream for one in self._spoken], str)
        self._starts, self._ends = np.array([(one.start, one.end) for one in self._spoken]).reshape(-1, 2).T

    def of(self, parts: Sequence[Passage] | Sequence[Episode]) -> Vector:
        inside = [(self._streams == one.stream) & (self._ends > one.start) & (self._starts < one.end) for one in parts]
        sums = np.array([self._vectors[own].sum(axis=0) for own in inside])
        return np.asarray(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9))


def _lead(windows: Sequence[Passage], match: Vector) -> Vector:
    lead = np.zeros_like(match)
    for index, (before, window) in enumerate(pairwise(windows)):
        if before.stream == window.stream and before.start < window.start <= before.end:
            lead[index + 1] = LEAD_DECAY * lead[index] + (1 - LEAD_DECAY) * match[index]
    return lead


def _is_in(part: Passage | Utterance, chapter: Episode) -> bool:
    return part.stream == chapter.stream and chapter.start <= (part.start + part.end) / 2 <= chapter.end


def _chapter_of(passage: Passage, chapters: Sequence[Episode]) -> int:
    return next((index for index, chapter in enumerate(chapters) if _is_in(passage, chapter)), -1)


def _bm25(texts: Sequence[list[str]], query: str) -> Vector:
    rows = pa.table({"id": list(map(str, range(len(texts)))), "terms": pa.array(texts, pa.list_(pa.string()))})
    found = best_matches(rows, terms(query), len(texts))
    return np.array([found.get(str(index), 0) for index in range(len(texts))], np.float32)


def _standard(scores: Vector) -> Vector:
    return np.asarray((scores - scores.mean()) / max(float(scores.std()), 1e-6))
