"""How much better a talk is explained as two topics than as one, at each of its sentences.

Both measures add up evidence over all that lies on either side. So a plain change of subject is found within a minute,
and a drift within one meeting once each part has lasted some minutes.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from math import log1p

import numpy as np
from numpy.typing import NDArray

from framelore.memory.types.text import COMMON_ZIPF
from framelore.memory.views.excerpt import TranscriptLine
from framelore.models.skills import Vector

Scores = NDArray[np.float64]

USUAL_TOPIC_WORDS = 6
"""A sentence with this many counts once, a short reply less, and a long one at most twice."""
MIN_SPREAD = 0.01
"""Keeps rounding errors from parting sentences that are all the same."""
WORD_WEIGHT = 0.05
"""What a nat of evidence from recurring words counts, beside sentence vectors."""
PRIOR_WORDS = 100
"""How many of a topic's words count as much as the language's own frequencies. More expects less repetition."""
TOPIC_WORD_SHARE = 1 / 3
"""Of all the words that are spoken."""
PAUSE_WEIGHT = 1.0
FULL_PAUSE_SECONDS = 5.0
ANNOUNCEMENT_WEIGHT = 2.2
THANKS_WEIGHT = 0.6
OPENER_WEIGHT = 0.3

ANNOUNCEMENT = re.compile(
    r"\b(?:mov(?:e|ing) (?:on|along)|(?:go|going|turn|turning|come|coming|move|moving)(?: on)? now|go(?:ing)? on to"
    r"|next (?:\w+ ){0,2}(?:question|item|topic|point|presentation|speaker|subject|section)s?|what ?['’]s next"
    r"|(?:questions?|presentation) (?:\w+ ){0,3}from|let ?['’]s (?:talk about|turn|start|begin|discuss|hear)"
    r"|brings (?:me|us) to|turn of|your turn)\b",
    re.I,
)
"""How a chair or a lecturer leads over. Alone it parts nothing. Other languages go by their words and pauses."""
THANKS = re.compile(r"\bthank(?:s| you)\b", re.I)
OPENER = re.compile(r"(?:okay|ok|right|all right|alright|so|now)\b", re.I)


def shift_scores(speech: Sequence[TranscriptLine], vectors: Mapping[str, Vector]) -> Scores:
    """The evidence that a new topic begins, for each sentence but the first."""
    if len(speech) < 2:
        return np.zeros(0)
    # The likelihood of a bag of words does not depend on their order, so one pass each way gives every split.
    before, after = _word_likelihoods(speech), _word_likelihoods(speech[::-1])[::-1]
    words = before[:-1] + after[1:] - before[-1]
    return _explained_spread(speech, vectors) + WORD_WEIGHT * words + list(map(_cues, speech, speech[1:]))


def _explained_spread(speech: Sequence[TranscriptLine], vectors: Mapping[str, Vector]) -> Scores:
    """Fisher's ratio of the variance between the sides to the whole, which does not depend on a model's scale."""
    weights = np.array([min(len(line.topic) / USUAL_TOPIC_WORDS, 2) for line in speech])
    if not weights.any():
        return np.zeros(len(speech) - 1)
    stacked = np.stack([vectors[line.clean] for line in speech])
    rows = stacked - np.average(stacked, axis=0, weights=weights)
    spread = max(np.average((rows**2).sum(axis=1), weights=weights), MIN_SPREAD)
    sums, left = np.cumsum(rows * weights[:, None], axis=0)[:-1], np.cumsum(weights)[:-1]
    sizes = np.maximum(left * (weights.sum() - left) / weights.sum(), 1 / USUAL_TOPIC_WORDS)
    return np.asarray((sums**2).sum(axis=1) / sizes / spread)


def _word_likelihoods(speech: Sequence[TranscriptLine]) -> Scores:
    """Of the sentences up to each, as one topic, against the language at large: a Dirichlet-multinomial model."""
    said: Counter[str] = Counter()
    rarities = {
        term: rarity for line in sorted(speech, key=lambda one: one.start) for term, rarity in line.topic.items()
    }
    total, count, likelihoods = 0.0, 0, []
    for line in speech:
        for term in line.topic:
            expected = PRIOR_WORDS * 10 ** (COMMON_ZIPF - rarities[term] - 9) / TOPIC_WORD_SHARE
            total += log1p(said[term] / expected) - log1p(count / PRIOR_WORDS)
            said[term] += 1
            count += 1
        likelihoods.append(total)
    return np.array(likelihoods)


def _cues(last: TranscriptLine, first: TranscriptLine) -> float:
    return (
        PAUSE_WEIGHT * min(1, max(0, first.start - last.end) / FULL_PAUSE_SECONDS)
        + ANNOUNCEMENT_WEIGHT * bool(ANNOUNCEMENT.search(first.text))
        + THANKS_WEIGHT * bool(THANKS.search(last.text))
        + OPENER_WEIGHT * bool(first.topic and OPENER.match(first.text))
    )
