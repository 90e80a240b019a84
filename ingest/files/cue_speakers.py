"""Who speaks in subtitles and captions: "NAME:", "[Name]", and ">>" or a dash for someone else."""

import re
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

from framelore.ingest.types.media import Cue

MAX_NAME_WORDS = 5
MAX_NAMES = 200
RUN_ON_SECONDS = 0.05
"""A cue this soon after the last goes on with its turn. Films leave two frames or more, and name few of their turns."""
SENTENCE_SECONDS = 2.0
"""An unfinished sentence goes on after a pause this long."""
MARKED_SECONDS = 30.0
"""Where ">>" marks each change, a turn goes on after a pause this long."""
TURN_START = re.compile(r"\n|\s*(?=>>)")
CHANGE = re.compile(r">>+\s*|[-\u2013\u2014]\s*(?=[^\W\d]|\[)")
LABEL = re.compile(
    r"\[(?P<bracketed>[^][]{1,60})\](?P<colon>:)?\s*|(?P<name>[^:(\[]{1,60}?)(?: ?\([^()]*\))?:(?:\s+|$)"
)
NAME_WORD = re.compile(r"[^\W\d_][\w'\u2019-]*|(?:[^\W\d_]{1,4}\.)+|#?\d{1,2}")
PARTICLES = frozenset(("al", "bin", "da", "de", "del", "der", "di", "du", "la", "le", "of", "van", "von"))
HEADING = re.compile(
    r"(?:note|nb|ps|warning|caution|important|attention|notice|tip|hint|update|breaking|source|example|step|part"
    r"|chapter|episode|section|item|day|rule|lesson|number|title|subject|topic|date|time|location|subtitles|captions"
    r"|translation|question|answer|problem|result|summary|remember|first|second|third|one|two|three|next|today)\b",
    re.IGNORECASE,
)
SOUND = re.compile(
    r"\b(?:music|applause|laughter|silence|noise|sound|static|inaudible|indistinct|unintelligible|crosstalk|foreign"
    r"|door|phone|bell|(?:laugh|chuckl|sigh|gasp|groan|cough|cheer|clap|scream|shout|whisper|sob|speak|sing|clear"
    r"|bark|beep|knock|ring|paus)(?:e|e?s|[bp]?ing)?)\b",
    re.IGNORECASE,
)


class CueSpeakers:
    """Takes one track's cues in order, with their lines, since a turn runs on through cues that name nobody."""

    def __init__(self) -> None:
        self._names: OrderedDict[str, str] = OrderedDict()
        """As first written, by their lower case."""
        self._last = Cue(-inf, -inf, "")
        self._marks_changes = False

    def turns(self, cue: Cue) -> list[Cue]:
        """The cue, cut where the speaker changes, with no name or mark left in its words."""
        parts = [(cue.speaker or self._carried(cue), "")]
        for line in filter(None, map(str.strip, TURN_START.split(cue.text))):
            if change := CHANGE.match(line):
                self._marks_changes |= line.startswith(">>")
                line = line[change.end() :]
            name, line = ("", line) if cue.speaker else self._label(line)
            if name or (change and not cue.speaker):
                parts.append((name, line))
            else:
                parts[-1] = parts[-1][0], f"{parts[-1][1]} {line}"
        self._last = replace(cue, speaker=parts[-1][0], text=parts[-1][1])
        return list(shared_out(cue, [(name, " ".join(text.split())) for name, text in parts]))

    def _carried(self, cue: Cue) -> str:
        is_finished = self._last.text.rstrip("\"”'").endswith((".", "?", "!", "。", "？", "！", "]", ")", "♪"))
        reach = MARKED_SECONDS if self._marks_changes else RUN_ON_SECONDS if is_finished else SENTENCE_SECONDS
        return self._last.speaker if cue.time - self._last.end <= reach else ""

    def _label(self, line: str) -> tuple[str, str]:
        """The name that the line begins with, if any, and the rest."""
        if not (found := LABEL.match(line)):
            return "", line
        name, rest = " ".join((found["bracketed"] or found["name"]).split()), line[found.end() :]
        if name.casefold() not in self._names:
            if found["bracketed"] and not found["colon"]:
                # Sounds are written in brackets too, mostly in capitals or alone.
                is_doubtful = name.isupper() or not rest
            else:
                # "Wales: a country that …"
                is_doubtful = name.istitle() and " " not in name and not (rest and not rest[0].islower())
            if is_doubtful or not _is_name(name):
                return "", line
        name = self._names[name.casefold()] = self._names.pop(name.casefold(), name)
        if len(self._names) > MAX_NAMES:
            self._names.popitem(last=False)
        return name, rest


def shared_out(cue: Cue, parts: Sequence[tuple[str, str]]) -> Iterator[Cue]:
    """A cue for each speaker and text, with the time shared out by letters."""
    letters, done = sum(len(text) for _, text in parts), 0
    for speaker, text in parts:
        if text:
            start, done = cue.time + (cue.end - cue.time) * done / letters, done + len(text)
            end = cue.end if done == letters else cue.time + (cue.end - cue.time) * done / letters
            yield replace(cue, time=start, end=end, text=text, speaker=speaker)


def _is_name(name: str) -> bool:
    words = name.split()
    if not 0 < len(words) <= MAX_NAME_WORDS or not name[0].isupper() or HEADING.match(name) or SOUND.search(name):
        return False
    return all(word in PARTICLES or (NAME_WORD.fullmatch(word) and not word[0].islower()) for word in words)
