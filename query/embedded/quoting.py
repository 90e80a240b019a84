"""Answers with a passage: the whole sentences that tell most about a topic, each with its speaker and time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import exp, sqrt

from framelore.memory.types.terms import words
from framelore.memory.types.text import topic_words
from framelore.query.tools.passages import SENTENCE_ENDS, Passage
from framelore.query.tools.retrieval import Ranking, Stretch, apart
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.sentences import MAX_SUMMARY_WORDS, MAX_WORDS

STRETCHES = 20
SPREAD = {"fact": 1.0, "passage": 2.5, "summary": 5.0}
"""By how much a window's score may fall short of the best before its words count a third. More covers more."""
FOLLOWING = 0.7
"""How much of a sentence's bearing on the topic the next one keeps, and the one before, with none of its words."""
LEAST_BEARING = 0.5
"""Of any sentence in a window that was found. Lower keeps to the question's words, and misses answers in others."""
DOUBTFUL_WORTH = 0.6
"""Of a sentence that asks, or is cut short."""
MOST_RARITY = 2.0
"""Rarer words count no more, since many are slips."""
COST = 0.7
"""The power of a sentence's length by which its worth is divided. Lower prefers long sentences."""
LEAST_WORDS = 4
LEAST_GAIN, LEAST_WEIGHT = 0.2, 0.25
"""Of what the first sentence told, and of how near the topic it lay. A sentence with less is padding."""
SAID_SHARE = 0.5
"""Of the topic's words, by their rarity, how much the best windows must hold. Lower quotes what is beside the point."""
SAID_WORDS = 3
"""Or so many of them: a long question also has words that only describe the talk."""
PLACES = 3
TURN_SECONDS = 30.0
"""One speaker's sentences this close are quoted together."""


def is_found(ranking: Ranking) -> bool:
    """Whether the best places hold enough of the topic. Anything will do where only the speaker is asked about."""
    asked = ranking.topic.words or ranking.topic.setting
    spoken_in = [one for one in ranking.stretches[:STRETCHES] if _quotable(one, ranking.speaker)]
    said = " ".join(one.passage.text for one in apart(spoken_in, PLACES))
    is_much = len(topic_words(asked).keys() & topic_words(said).keys()) >= SAID_WORDS
    return is_much or _share(ranking, said) >= SAID_SHARE or bool(ranking.speaker and not asked)


def is_of_stranger(ranking: Ranking) -> bool:
    """Several speak, and the question is about someone whom none of them is called, and whom none names."""
    names = set(words(ranking.topic.teller))
    if ranking.speaker or not names or len({who for one in ranking.talk for who in one.speakers} - {""}) < 2:
        return False
    return all(names.isdisjoint(words(one.text)) for one in ranking.talk)


def quote_if_borne_out(context: QueryContext, ranking: Ranking) -> Result | None:
    """The best window must hold the whole topic, and the chosen sentences some of it. Else they are only near it."""
    quoted = quote_topic(context, ranking) if _share(ranking, ranking.stretches[0].passage.text) == 1 else None
    return quoted if quoted and _share(ranking, quoted.text) > 0 else None


def _share(ranking: Ranking, text: str) -> float:
    asked, said = topic_words(ranking.topic.words or ranking.topic.setting), topic_words(text)
    return sum(rarity for word, rarity in asked.items() if word in said) / sum(asked.values()) if asked else 0


def quote_topic(context: QueryContext, ranking: Ranking) -> Result | None:
    """The sentences in the order said. The evidence begins with the best, and goes on to the other best places."""
    most_words = MAX_SUMMARY_WORDS if ranking.topic.breadth == "summary" else MAX_WORDS
    if not (chosen := _choose(context, ranking, most_words)):
        return None
    turns = sorted(_turns(chosen), key=lambda turn: min(map(chosen.index, turn)))
    others = [
        max(own, key=lambda sentence: len(topic_words(sentence.clean)))
        for stretch in apart(ranking.stretches, PLACES)
        if (own := _quotable(stretch, ranking.speaker)) and not set(own) & set(chosen)
    ]
    quoted = [replace(turn[0].cite(), end=turn[-1].end, text=_join(turn, [one.text for one in turn])) for turn in turns]
    citations = (*quoted, *(sentence.cite() for sentence in others))
    return Result(_tell(context, chosen), citations=citations, route="speech.passage")


def _choose(context: QueryContext, ranking: Ranking, most_words: int) -> list[Passage]:
    """Greedy coverage of the words that the best windows keep coming back to. The best sentence is first.

    The question's own words tell nothing, so a sentence that only announces the topic is passed over.
    """
    stretches, asked = ranking.stretches[:STRETCHES], topic_words(ranking.topic.words)
    weights: dict[Passage, float] = {}
    for stretch in stretches:
        near, bearing = exp((stretch.score - stretches[0].score) / SPREAD[ranking.topic.breadth]), 0.0
        quotable = _quotable(stretch, ranking.speaker)
        shares = [_share(ranking, one.text) for one in stretch.sentences]
        for one, share, next_share in zip(stretch.sentences, shares, [*shares[1:], 0], strict=True):
            bearing = max(share, FOLLOWING * bearing)
            if one in quotable:
                weight = near * (LEAST_BEARING + max(bearing, FOLLOWING * next_share))
                weights[one] = max(weights.get(one, 0), weight)
    told = {one: topic_words(one.clean, one.language or "en") for one in weights}
    mass: defaultdict[str, float] = defaultdict(float)
    for sentence, own in told.items():
        for word, rarity in own.items():
            mass[word] += weights[sentence] * min(rarity, MOST_RARITY) * (word not in asked)

    def gain(one: Passage) -> float:
        is_whole = one.text.rstrip("\"”'").endswith(SENTENCE_ENDS) and not one.text.endswith(("?", "？"))
        new = sum(sqrt(mass[word] * weights[one]) for word in told[one]) * (1 if is_whole else DOUBTFUL_WORTH)
        return float(new / (len(one.clean.split()) + LEAST_WORDS) ** COST)

    def opening_gain(one: Passage) -> float:
        """The first choice should also name the topic, or the rest would seem beside the point."""
        return gain(one) * (LEAST_BEARING + _share(ranking, one.text))

    chosen: list[Passage] = []
    left, least = list(told), LEAST_GAIN * max(map(gain, told), default=0)
    while left and gain(best := max(left, key=gain if chosen else opening_gain)) > least:
        left.remove(best)
        is_aside = chosen and weights[best] < LEAST_WEIGHT * weights[chosen[0]]
        if not is_aside and len(_tell(context, [*chosen, best]).split()) <= most_words:
            chosen.append(best)
            mass.update(dict.fromkeys(told[best], 0))
    return chosen


def _quotable(stretch: Stretch, speaker: str) -> list[Passage]:
    return [one for one in stretch.sentences if speaker in ("", one.speaker) and len(one.clean.split()) >= LEAST_WORDS]


def _turns(sentences: Sequence[Passage]) -> list[list[Passage]]:
    turns: list[list[Passage]] = []
    for one in sorted(sentences, key=lambda sentence: (sentence.start, sentence.stream)):
        last = turns[-1][-1] if turns else None
        if last and (last.stream, last.speaker) == (one.stream, one.speaker) and one.start - last.end < TURN_SECONDS:
            turns[-1].append(one)
        else:
            turns.append([one])
    return turns


def _join(turn: Sequence[Passage], texts: Sequence[str]) -> str:
    """An ellipsis stands where something may have been left out."""
    joints = [" " if one.start - last.end < 1 else " …" for last, one in pairwise(turn)]
    return "".join(joint + text for joint, text in zip(["", *joints], texts, strict=True))


def _tell(context: QueryContext, sentences: Sequence[Passage]) -> str:
    parts, before = [], None
    for turn in _turns(sentences):
        speaker, quoted = turn[0].speaker, _join(turn, [one.clean for one in turn]).rstrip(",")
        who = f"{speaker} at" if speaker else "Said at" if before is None else "At"
        cut = "" if quoted.rstrip("\"”'").endswith(SENTENCE_ENDS) else "…"
        parts.append(f"{'At' if speaker == before else who} {context.tell_start(turn[0])}: “{quoted}{cut}”")
        before = speaker
    return " ".join(parts)
