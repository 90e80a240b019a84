"""Watches over what is said. Only final transcripts count, never the words so far."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np
from rapidfuzz import fuzz

from framelore.ingest.speech.segmenter import MAX_SECONDS
from framelore.ingest.types.observations import Record, ScreenText, Utterance
from framelore.memory.search.boolean_query import AllOf, AnyOf, Expression, parse_expression
from framelore.memory.search.exact_match import NEAR_SECONDS, TokenSequence
from framelore.memory.search.sound_alikes import SURE_WORD_PROBABILITY
from framelore.memory.types.hits import Hit
from framelore.memory.types.window import Window
from framelore.memory.views.speakers import shown_names
from framelore.memory.views.transcript import SUBTITLE_SLACK, transcript
from framelore.models.skills import Vector, Word
from framelore.query.tools.geometry import subtract
from framelore.query.tools.mentions import cite, find_mentions
from framelore.query.watches.intervals import Interval, Signal, SignalReport, debounced, follows_gap, merge_within

REPEAT_SECONDS = 10.0
"""An occurrence ends after this long without its words. It is also how far live subtitles may trail their speech."""
TOPIC_SECONDS = 120.0
"""Talk on a topic is over after this long without it."""
NEAR_TOPIC, ON_TOPIC = 0.3, 0.6
"""The cosine from which an utterance may be on a topic, and from which it is, whatever the reranker says."""
RELEVANT_LOGIT = -4.0
"""The reranker's logit from which it agrees. Passages off the topic seldom pass -7."""


class SpeechSignal(Signal):
    by_clock = True

    def __post_init__(self) -> None:
        condition = self.condition
        self.grace = TOPIC_SECONDS if condition.kind == "topic" else REPEAT_SECONDS
        self.each_fires = condition.kind == "says"
        self._expression = parse_expression(condition.phrases[0]) if condition.kind == "exact" else None
        self._topics: Vector | None = None
        self._records: list[Record] = []
        self._intervals: list[Interval] = []
        self._verdicts: dict[float, bool] = {}
        self._guessed: dict[float, tuple[Utterance, str]] = {}
        """What only its vector puts on a topic, by start."""

    async def scan(self, window: Window) -> SignalReport:
        heard = await self.watched(window, "hearing")
        records: list[Record] = [one for one in await _spoken(self, window) if one.final]
        if self._expression:
            records += await self.resources.store.read(ScreenText, window)
        if records != self._records:
            self._intervals, self._records = await self._find(records), records
            self._verdicts = {start: sure for start, sure in self._verdicts.items() if start >= window.since}
        if not (self._expression and _has_not(self._expression)):
            return SignalReport(self._intervals, heard)
        # The words that NOT forbids may be yet to come. The start of the window lacks those before.
        written = max([window.until - MAX_SECONDS, *(one.end for one in records if isinstance(one, Utterance))])
        settled = [s for s in self._intervals if window.since + NEAR_SECONDS <= s.start <= written - NEAR_SECONDS]
        return SignalReport(settled, heard)

    async def confirm(self, interval: Interval, moment: float) -> bool:
        if interval.start not in self._verdicts:
            self._verdicts[interval.start] = await self._is_sure(interval)
        return self._verdicts[interval.start]

    async def _is_sure(self, interval: Interval) -> bool:
        if guess := self._guessed.get(interval.start):
            utterance, topic = guess
            return (await self.look.models.rerank(topic, [utterance.text]))[0] >= RELEVANT_LOGIT
        for utterance in (one for one in self._records if isinstance(one, Utterance)):
            words = [word for word in utterance.words if word.start < interval.end and interval.start < word.end]
            if words and np.mean([word.probability for word in words]) < SURE_WORD_PROBABILITY:
                again = await self.look.transcribe(interval.start, interval.end, utterance.language)
                return again is None or _stands(words, replace(utterance, words=tuple(again)), self.condition.phrases)
        return True

    async def _find(self, records: list[Record]) -> list[Interval]:
        condition = self.condition
        if expression := self._expression:
            hits = await asyncio.to_thread(lambda: TokenSequence(records).find(expression))
            return list(map(_mention, hits))
        utterances = [one for one in records if isinstance(one, Utterance)]
        mentions = await asyncio.to_thread(find_mentions, utterances, condition.phrases, condition.kind == "says")
        echoes = _echoes(mentions)
        intervals = [replace(_mention(one), may_fire=index not in echoes) for index, one in enumerate(mentions)]
        if condition.kind != "topic":
            return intervals
        if self._topics is None:
            self._topics = await self.look.models.embed_sentences(condition.phrases)
        self._guessed = {}
        for utterance in utterances:
            if utterance.vector is None or any(utterance.start <= one.start <= utterance.end for one in mentions):
                continue
            cosines = self._topics @ utterance.vector
            if cosines.max() >= NEAR_TOPIC:
                intervals.append(_interval(utterance, utterance.start, utterance.end, utterance.text))
                if cosines.max() < ON_TOPIC:
                    self._guessed[utterance.start] = utterance, condition.phrases[int(cosines.argmax())]
        return intervals


class VoiceSignal(Signal):
    """Speech of any kind, or the lack of it while the sound was listened to."""

    def __post_init__(self) -> None:
        self.by_clock = self.condition.kind == "speech"
        self.grace = REPEAT_SECONDS if self.by_clock else 0.1

    async def scan(self, window: Window) -> SignalReport:
        heard = await self.watched(window, "hearing")
        utterances = await _spoken(self, window)
        if self.by_clock:
            final = [one for one in utterances if one.final]
            intervals = []
            for start, end in merge_within([(one.start, one.end) for one in final], REPEAT_SECONDS):
                first = next(one for one in final if one.start == start)
                intervals.append(_interval(first, start, end, first.text))
            return SignalReport(intervals, heard)
        # A passage is transcribed when it closes, so the newest sound may hold words.
        unsettled = (heard[-1][1] - MAX_SECONDS if heard else -inf, inf)
        spoken = [(one.start, one.end) for one in utterances]
        quiet = subtract(debounced(heard, self.condition.seconds), [unsettled, *spoken])
        intervals = [Interval(a, b, ongoing=b >= unsettled[0], resumed=follows_gap(a, heard, window)) for a, b in quiet]
        return SignalReport(intervals, subtract(heard, [(end - MAX_SECONDS, end) for _, end in heard]))


async def _spoken(signal: Signal, window: Window) -> list[Utterance]:
    """By the watch's speaker, if it has one."""
    store, subjects = signal.resources.store, signal.condition.subjects
    utterances = await transcript(store, window)
    names = await shown_names(store, subjects[0].individuals) if subjects else None
    return [one for one in utterances if names is None or one.speaker in names]


def _interval(record: Record, start: float, end: float, quote: str) -> Interval:
    return _mention(Hit(record, 1.0, start, end, quote))


def _mention(hit: Hit) -> Interval:
    kind, verb = ("screen_text", "Shown") if isinstance(hit.record, ScreenText) else ("speech", "Heard")
    lead = f"Heard something that sounds like “{hit.sounds_like}”" if hit.sounds_like else verb
    return Interval(hit.start, hit.end, text=f"{lead}: “{hit.text}”", citation=cite(hit, kind))


def _echoes(mentions: list[Hit]) -> set[int]:
    """The places of those that repeat an earlier one: a late subtitle, or the speech of one that came just before."""
    echoes = set()
    last: dict[bool, float] = {}
    for index, hit in enumerate(mentions):
        is_cue = isinstance(hit.record, Utterance) and hit.record.source == "subtitles"
        if hit.start - last.get(not is_cue, -inf) <= (REPEAT_SECONDS if is_cue else SUBTITLE_SLACK):
            echoes.add(index)
        last[is_cue] = hit.start
    return echoes


def _stands(words: list[Word], again: Utterance, phrases: Sequence[str]) -> bool:
    """A second pass refutes words by finding nothing, or by being sure of others. A lone word is often unsure."""
    if not again.words:
        return False
    phrase = "".join(word.text for word in words).strip()
    likest = max(again.words, key=lambda word: fuzz.ratio(word.text.lower(), phrase.lower()))
    return likest.probability < SURE_WORD_PROBABILITY or bool(find_mentions([again], [phrase, *phrases], verbatim=True))


def _has_not(expression: Expression) -> bool:
    if isinstance(expression, AllOf):
        return bool(expression.unwanted) or any(map(_has_not, expression.wanted))
    return isinstance(expression, AnyOf) and any(map(_has_not, expression.choices))
