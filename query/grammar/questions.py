"""A question's words become its Query: one that the templates read whole, or else an open one."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from framelore.config.labels import standard_label
from framelore.memory.types.text import word_set
from framelore.memory.types.window import Extent, Window
from framelore.query.grammar.clause import Clause, Occasion
from framelore.query.grammar.length import check_length, off_loop
from framelore.query.grammar.open.visibility import abstract_among
from framelore.query.grammar.queries import to_query
from framelore.query.grammar.spelling import speller
from framelore.query.grammar.subjects import Unread, Vetoed
from framelore.query.grammar.templates import WORD, Slots, split, templates
from framelore.query.grammar.terminals import matcher_of, read_names
from framelore.query.grammar.times.phrases import TimePhrase, read_times
from framelore.query.types.context import Exchange, Resources
from framelore.query.types.messages import Question
from framelore.query.types.query import Query, Subject

MAX_WORDS = 48
"""A longer sentence is open. Matching takes more than linear time."""
MAX_CLAUSES = 3
DETERMINERS = word_set("a an the any some his her their")
_OPENS = r"(?:how|what|when|where|who|which|did|was|were|is|are|has|have|does)\b"
NEXT_QUESTION = re.compile(rf"(?:\?\s+(?:and\s+)?|,?\s+and\s+|;\s+)(?={_OPENS})", re.IGNORECASE)


def clauses_of(question: Question) -> list[str]:
    """The questions that one message joins. Each is a follow-up of the one before."""
    check_length(question.question, "The question is")
    check_length(" ".join(question.options or ()), "Together, the options are")
    parts = NEXT_QUESTION.split(question.question)
    is_joined = len(parts) <= MAX_CLAUSES and not question.options and not re.search('["“]', question.question)
    opens_question = re.match(rf"(?:and |so )?(?:any\w*\b|{_OPENS})", parts[0], re.I)
    return parts if is_joined and opens_question else [question.question]


class QuestionReader:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._labels: frozenset[str] | None = None
        self._loading = asyncio.Lock()

    async def warm_up(self) -> frozenset[str]:
        """Loads what the first question would wait for, and gives the detector's labels."""
        async with self._loading:
            if self._labels is None:
                labels = frozenset(map(standard_label, await self._resources.models.labels()))
                await off_loop(templates)
                self._labels = labels
        return self._labels

    async def read(
        self, text: str, question: Question, window: Window, extents: Mapping[str, Extent], earlier: Exchange | None
    ) -> Query:
        names = await read_names(self._resources, window.streams, await self.warm_up(), text)
        own = [extents[name] for name in window.streams if name in extents]
        live = not own or any(extent.live for extent in own)
        now = datetime.fromtimestamp(window.at, self._resources.settings.timezone)
        occasion = Occasion(names, now, live or question.at is not None, earlier)
        recording = None if live or own[1:] else own[0]
        query = await off_loop(read_question, text, occasion, recording, question.options or ())
        for subject in query.subjects:
            # No crop shows who has a job, and the vision model would say all the same.
            things = [word for trait in subject.traits for word in trait.split()[1:] if word not in DETERMINERS]
            if await abstract_among(things, self._resources):
                subject.untold, subject.traits = f"was {' and '.join(subject.traits)}", []
        return query


def read_question(text: str, occasion: Occasion, recording: Extent | None, options: Sequence[str] = ()) -> Query:
    """It blocks. `recording` is the one that is asked about, if there is just one."""
    hints: list[str] = []
    for words in _spellings(text, occasion):
        times = read_times(words, occasion.now, recording)
        # In "did anyone mention Friday", what looks like a time is none.
        for phrase in dict.fromkeys((times, TimePhrase(words))):
            if query := _read_whole(phrase, occasion, options, hints):
                query.text = query.text or phrase.rest
                return query
    if (language := speller().language(text)) != "en":
        return Query(text=text, language=language, unread=split(text))
    known = templates().words | occasion.names.words | occasion.names.labels
    query = Query(
        text=_without_lead(times.rest or words, occasion),
        since=times.since,
        until=times.until,
        moment=times.moment,
        hint=next(iter(hints), ""),
    )
    is_speakers = recording and not recording.dated and times.calendar
    if is_speakers or times.longer_than or times.shorter_than or times.weekdays:
        # In "how did she sleep last night", asked of a talk, the night is the speaker's and not ours.
        query = Query(text=_without_lead(words, occasion), hint=query.hint, timed=True)
    query.unread = [word for word in split(times.rest) if word.lower() not in known and word.isalpha()]
    _scan(query, occasion)
    return query


def _without_lead(text: str, occasion: Occasion) -> str:
    """ "Could you tell me the colour" asks nothing about telling, and is no yes-or-no question."""
    words = list(WORD.finditer(text))[:MAX_WORDS]
    matcher = matcher_of(text[: words[-1].end()] if words else "", occasion.names)
    end = max(end for end, _ in matcher.at("leads", 0))
    if not 0 < end < len(words):
        return text
    is_whether = words[end - 1][0].lower() in ("if", "whether")
    return "is it so that " * is_whether + text[words[end].start() :].lstrip(", ")


def _spellings(text: str, occasion: Occasion) -> Iterator[str]:
    yield (typed := " ".join(text.replace("’", "'").replace(": ", ", ").split()))
    if (mended := speller().mend(typed, occasion.names.words)) != typed:
        yield mended


def _read_whole(times: TimePhrase, occasion: Occasion, options: Sequence[str], hints: list[str]) -> Query | None:
    if len(split(times.rest)) > MAX_WORDS:
        return None
    # Where the options are tracked things, "who came first" is "who came first, this one or that one".
    offered = f"{times.rest}, {' or '.join(options)}"
    for words in ([offered] if options[1:] and len(split(offered)) <= MAX_WORDS else []) + [times.rest]:
        for slots in _in_order(matcher_of(words, occasion.names).whole("question"), occasion):
            try:
                query = to_query(slots, times, occasion)
            except Unread as unread:
                if isinstance(unread, Vetoed):
                    hints[:0] = unread.args
                    return None
                hints += unread.args
                continue
            if words == times.rest:
                return query
            if query.operation == "compare" and len(query.subjects) == len(options):
                return query.model_copy(update={"alternatives": list(options)})
    return None


def _in_order(readings: list[Slots], occasion: Occasion) -> list[Slots]:
    """ "And cars?" is a question of its own only where it can't go on from the one before, and "who?" never is."""
    fragments = [slots for slots in readings if "follows" in dict(slots)] if occasion.earlier else []
    return fragments if any("operation" in dict(slots) for slots in fragments) else fragments + readings


def _scan(query: Query, occasion: Occasion) -> None:
    """The first subject, zone and streams that an open question names. They say where to look, and answer nothing."""
    words = split(query.text)[: 2 * MAX_WORDS]
    matcher, place = matcher_of(" ".join(words), occasion.names), dict[str, str]()
    for start in range(len(words)):
        for _, slots in matcher.at("where", start)[:1]:
            place |= dict(slots)
        for _, slots in [] if query.subjects else matcher.at("mentioned", start):
            with suppress(Unread):
                clause = Clause((("subject", slots),), occasion)
                if clause.query.subject.noun and clause.query.subject.labels:
                    clause.antecedent.lend_streams(clause.query)
                    query.subjects, query.streams = clause.query.subjects, clause.query.streams
                    break
    query.streams = [place["stream"]] if "stream" in place else query.streams
    if "zone" in place:
        query.subjects = query.subjects or [Subject()]
        query.subject.zone = place["zone"]
    found = (matcher.at("aux", start)[:1] + matcher.at("tail", start)[:1] for start in range(len(words)))
    tense = [dict(slots) for matches in found for _, slots in matches]
    is_present = occasion.watching and tense and "~tense" in tense[0]
    query.now = not (query.since or query.until) and bool(is_present or any("now" in one for one in tense))
