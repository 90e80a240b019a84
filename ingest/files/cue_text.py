"""Parses SubRip (SRT) and WebVTT as really written. General parsers take names for words, and braces for markup."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from framelore.ingest.files.cue_speakers import shared_out
from framelore.ingest.types.media import Cue

_STAMP = r"(?:(\d{1,5}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,6}))?"
TIMING = re.compile(rf"\s*{_STAMP}\s*--?>\s*{_STAMP}")
ASIDE = re.compile(r"((NOTE|WEBVTT)(\s|$)|(STYLE|REGION)\s*$)")
UNSPOKEN = re.compile(
    r"<rt>[^<]*"  # how the word before is pronounced
    r"|</?(?:[biuscv]|font|lang|ruby|rt|span|em|strong)(?:[.\s][^<>]*)?>"
    r"|<[\d:]+\.\d+>"  # when the next word is said
    r"|\{(?:\\|[cfsy]:)[^{}]*\}",  # what other formats leave behind in SubRip, such as {\an8}
    re.IGNORECASE,
)
VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
MAX_NAME_LENGTH = 80
LINE_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
ENTITY = re.compile(r"&#?\w{1,32};")
DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\ufeff]")
JOINED_SECONDS = 0.1
"""A cue that starts within this of the end of the last one takes its place on the screen."""
ROLLING_SHARE = 0.4
"""Where so many cues show lines of the one before, those are not said again. People repeat themselves far less."""
LINES_SHOWN = 4
"""The most lines that rolling captions carry over."""


def parse_cues(text: str) -> list[Cue]:
    """Each with its lines, as plain text. A cue reaches to the next one's times, since blank lines can't be trusted."""
    lines = text.split("\n")
    is_vtt = text.lstrip().startswith("WEBVTT")
    timings = [(place, found) for place, line in enumerate(lines) if (found := TIMING.match(line))]
    cues = []
    for (place, timing), following in zip(timings, [*(place for place, _ in timings[1:]), None], strict=False):
        body = lines[place + 1 : following]
        if following is not None and _ends_in_name(body, lines[place - 1] if place else "", is_vtt):
            body.pop()
        said = "\n".join(_without_asides(body) if is_vtt else body)
        cues += by_voice(Cue(_seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:]), said))
    return cues


def by_voice(marked: Cue) -> list[Cue]:
    """As plain text, with a cue for each of WebVTT's voices."""
    first, *rest = VOICE.split(marked.text)
    names = (" ".join(plain(name).split())[:MAX_NAME_LENGTH] for name in rest[::2])
    parts = [("", plain(first)), *zip(names, map(plain, rest[1::2]), strict=True)]
    return list(shared_out(marked, parts)) or [replace(marked, text="")]


def plain(marked: str) -> str:
    text = ENTITY.sub(lambda entity: html.unescape(entity[0]), UNSPOKEN.sub("", LINE_BREAK.sub("\n", marked)))
    lines = (" ".join(line.split()) for line in DIRECTION_MARKS.sub("", text).splitlines())
    return "\n".join(filter(None, lines))


def unrolled(cues: list[Cue]) -> list[Cue]:
    """Roll-up and automatic captions scroll, or grow word by word. Each word is kept where it first shows."""
    carried = [0, *(_carried(before, cue) for before, cue in pairwise(cues))][: len(cues)]
    grows = any(0 < length < len(cue.text) for length, cue in zip(carried, cues, strict=True))
    if not grows or sum(map(bool, carried)) < max(2, ROLLING_SHARE * len(cues)):
        return cues
    fresh = (replace(cue, text=cue.text[length:].strip()) for length, cue in zip(carried, cues, strict=True))
    return [cue for cue in fresh if cue.text]


def _carried(before: Cue, cue: Cue) -> int:
    """How many of its first characters were the last lines of the cue before."""
    if cue.time > before.end + JOINED_SECONDS:
        return 0
    lines, text = before.text.split("\n")[-LINES_SHOWN:], cue.text.replace("\n", " ") + " "
    tails = (" ".join(lines[first:]) for first in range(len(lines)))
    return next((len(tail) for tail in tails if text.startswith(tail + " ")), 0)


def _ends_in_name(body: list[str], own_name: str, is_vtt: bool) -> bool:
    """Whether the last line is the next cue's name or number."""
    if not body:
        return False
    last, own_name, stands_apart = body[-1].strip(), own_name.strip(), len(body) > 1 and not body[-2].strip()
    if stands_apart:
        return is_vtt or last.lstrip("\ufeff").isdecimal()
    return own_name.isdecimal() and len(own_name) < 10 and last == str(int(own_name) + 1)


def _without_asides(body: list[str]) -> Iterator[str]:
    for place, (_, group) in enumerate(groupby(body, lambda line: not line.strip())):
        block = list(group)
        if not (place and ASIDE.match(block[0])):
            yield from block


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return round(3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}"), 6)
