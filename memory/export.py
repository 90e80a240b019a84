"""The memory in plain formats: a transcript as subtitles, or all records as JSON lines."""

import asyncio
import html
import json
import textwrap
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from math import inf, isfinite
from typing import Any, Literal

import numpy as np

from framelore.config.errors import InputError
from framelore.ingest.types.observations import (
    Activity,
    Coverage,
    Crop,
    KeyFrame,
    Record,
    ScreenText,
    Sighting,
    Turn,
    Utterance,
)
from framelore.memory.identity.ghosts import Ghost
from framelore.memory.states.history import ZoneExample, ZoneState
from framelore.memory.store.schema import readable_fields, table_name
from framelore.memory.store.store import Store
from framelore.memory.types.records import (
    Account,
    Assignment,
    Caption,
    Digest,
    Edge,
    Entity,
    Episode,
    Mark,
    Reflection,
    Scene,
    State,
)
from framelore.memory.types.window import Extent, Window
from framelore.memory.views.transcript import transcript
from framelore.models.skills import Word

ExportFormat = Literal["srt", "vtt", "jsonl"]

OBSERVED = (Coverage, Utterance, Turn, ScreenText, Sighting, Activity, Crop, KeyFrame)
DERIVED = (
    *(Scene, Caption, Entity, Assignment, Ghost, Edge, State),
    *(Episode, Digest, Reflection, Account, Mark, ZoneExample, ZoneState),
)
# Seconds of memory that are read at a time, which bounds what an export of a month holds.
PAGE_SECONDS = 6 * 3600
# The usual limits of a subtitle: two lines, shown for no longer than this.
LINE_CHARACTERS = 42
CUE_SECONDS = 7.0
SENTENCE_ENDS = (".", "?", "!", "。", "？", "！")


async def export(store: Store, window: Window, format: ExportFormat) -> AsyncIterator[str]:
    """Pieces of the file, each with its own line ends. An InputError comes before the first piece."""
    extents = {name: e for name, e in (await store.extents()).items() if not window.streams or name in window.streams}
    pages = _pages(window, list(extents.values()))
    if format == "jsonl":
        for page, begins in pages:
            for kind in (*OBSERVED, *DERIVED):
                if records := [record for record in await store.read(kind, page) if record.start > begins]:
                    yield await asyncio.to_thread(_json_lines, records)
        return
    if len(extents) > 1:
        raise InputError(f"A transcript is of one stream. Choose one of: {', '.join(sorted(extents))}.")
    if format == "vtt":
        yield "WEBVTT\n\n"
    number = 0
    for extent in extents.values():
        origin = max(extent.start, window.since)
        for page, begins in pages:
            for utterance in await transcript(store, page):
                for words in _cues(utterance, window) if utterance.start > begins else ():
                    number += 1
                    yield _cue_text(number, words, origin, format, utterance.speaker)


def to_plain(record: Record) -> dict[str, Any]:
    """Ready for JSON, with its `kind` and without vectors or bytes. Times are UTC seconds; `time` is RFC 3339."""
    time = datetime.fromtimestamp(record.start, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    values = {name: _plain(getattr(record, name)) for name in readable_fields(type(record))}
    if isinstance(record, Activity):
        values["activity"] = values.pop("kind")
    return {"kind": table_name(type(record)), "time": time, **values}


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | frozenset):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not isfinite(value) else value


def _json_lines(records: Sequence[Record]) -> str:
    return "".join(json.dumps(to_plain(record)) + "\n" for record in records)


def _pages(window: Window, extents: Sequence[Extent]) -> list[tuple[Window, float]]:
    """Each with the time after which its own records begin: earlier ones were on an earlier page."""
    edges = {
        float(edge)
        for extent in extents
        for edge in np.arange((extent.start // PAGE_SECONDS + 1) * PAGE_SECONDS, extent.end, PAGE_SECONDS)
        if window.since < edge < window.until
    }
    bounds = pairwise([window.since, *sorted(edges), window.until])
    return [(replace(window, since=since, until=until), since if since in edges else -inf) for since, until in bounds]


def _cues(utterance: Utterance, window: Window) -> Iterator[list[Word]]:
    cue: list[Word] = []
    for word in utterance.words or [Word(utterance.text, utterance.start, utterance.end)]:
        if word.end < window.since or word.start > window.until:
            continue
        if cue and (len(_lines([*cue, word])) > 2 or word.end - cue[0].start > CUE_SECONDS):
            cut = _sentence_break(cue)
            yield cue[:cut]
            cue = cue[cut:]
        cue.append(word)
    if _lines(cue):
        yield cue


def _sentence_break(cue: Sequence[Word]) -> int:
    """Where a full cue is cut: after its last whole sentence, unless that leaves much to carry over."""
    for cut in range(len(cue) - 1, 0, -1):
        if len(_lines(cue[cut:])) > 1 or cue[-1].end - cue[cut].start > CUE_SECONDS / 2:
            break
        if cue[cut - 1].text.endswith(SENTENCE_ENDS) and not cue[-1].text.endswith(SENTENCE_ENDS):
            return cut
    return len(cue)


def _lines(words: Sequence[Word]) -> list[str]:
    return textwrap.wrap(" ".join("".join(word.text for word in words).split()), LINE_CHARACTERS)


def _cue_text(number: int, words: Sequence[Word], origin: float, format: ExportFormat, speaker: str) -> str:
    times = f"{_timestamp(words[0].start - origin)} --> {_timestamp(words[-1].end - origin)}"
    text = "\n".join(_lines(words))
    if format == "vtt":
        voice = f"<v {html.escape(speaker, quote=False)}>" if speaker else ""
        return f"{times}\n{voice}{html.escape(text, quote=False)}\n\n"
    text = f"{speaker}: {text}" if speaker else text
    # SRT has no escapes, and a player would take an arrow for the next cue's times.
    return f"{number}\n{times.replace('.', ',')}\n{text.replace('-->', '→')}\n\n"


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(max(round(seconds * 1000), 0), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
