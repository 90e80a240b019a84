"""Subtitle cues, from a sidecar file (SubRip, WebVTT, ASS) or a recording's own text track."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from statistics import fmean, median

import av
import pysubs2
import structlog
from av.stream import Disposition
from av.subtitles.subtitle import AssSubtitle

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.codec.container import by_language, choose_tracks, language_of, open_file, origin_of
from framelore.ingest.files.cue_speakers import CueSpeakers
from framelore.ingest.files.cue_text import JOINED_SECONDS, by_voice, parse_cues, plain, unrolled
from framelore.ingest.types.media import Cue

log = structlog.get_logger()

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
ASS_FIELDS_BEFORE_TEXT = 8
NOT_THE_SPEECH = Disposition.forced | Disposition.descriptions | Disposition.metadata | Disposition.comment
"""A forced track holds only signs and foreign lines."""
NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")
DATA = re.compile(r'\[?\s*\{\s*"[^"]*"\s*:|\S+#xywh=|\$[A-Z]{5},')
"""How JSON, the address of a thumbnail, and a GPS receiver's NMEA sentence begin."""
FORM_SHARE = 0.34
"""Cues that come in so few wordings, apart from their numbers, are one form that a machine fills in."""
LEAST_READINGS = 3
TITLE_SECONDS = 20.0
TITLE_PACE = 2.0
"""Characters a second. Speech has 10 to 20, and even the slowest subtitle does not stand for TITLE_SECONDS."""


def read_cues(recording: Path, duration: float, settings: StreamSettings) -> list[Cue]:
    """In order, in seconds from the recording's start, and cut to its length."""
    if settings.subtitles:
        cues = _in_order(_from_file(settings.subtitles, named=True))
    else:
        cues = next((cues for path, found in _candidates(recording, settings) if (cues := _spoken(path, found))), [])
    turns = chain.from_iterable(map(CueSpeakers().turns, cues))
    within = (replace(cue, time=max(cue.time, 0), end=min(cue.end, duration)) for cue in turns)
    return [cue for cue in within if cue.time < cue.end]


def _candidates(recording: Path, settings: StreamSettings) -> Iterator[tuple[Path, list[Cue]]]:
    for suffix in (*SUFFIXES, *map(str.upper, SUFFIXES)):
        if (path := recording.with_suffix(suffix)).is_file():
            yield path, _from_file(path, named=False)
    for cues in _from_tracks(recording, settings):
        yield recording, cues


def _in_order(cues: list[Cue]) -> list[Cue]:
    return unrolled(sorted((cue for cue in cues if cue.text), key=lambda cue: cue.time))


def _spoken(path: Path, found: list[Cue]) -> list[Cue]:
    cues = _in_order(found)
    if cues and not _are_telemetry(cues) and not _are_titles(cues):
        return cues
    log.info("subtitles are passed over, since they hold no speech", file=str(path))
    return []


def _are_telemetry(cues: list[Cue]) -> bool:
    """Telemetry, a clock, or the addresses of thumbnails: the same few words each time, around other numbers."""
    if cues and all(DATA.match(cue.text) for cue in cues):
        return True
    forms = {NUMBER.sub("0", cue.text) for cue in cues}
    if len(cues) < LEAST_READINGS or len(forms) > FORM_SHARE * len(cues):
        return False
    numbers, words = median(form.count("0") for form in forms), median(len(form.split()) for form in forms)
    return numbers >= min(2, words)


def _are_titles(cues: list[Cue]) -> bool:
    """Chapters follow one another with no pause, and each has a few words for a long time."""
    joined = [cue.time <= before.end + JOINED_SECONDS for before, cue in pairwise(cues)]
    seconds = median(cue.end - cue.time for cue in cues)
    is_slow = seconds >= TITLE_SECONDS and median(len(cue.text) for cue in cues) < TITLE_PACE * seconds
    return is_slow and bool(joined) and fmean(joined) > 0.5


def _from_file(path: Path, named: bool) -> list[Cue]:
    """A file that only happens to lie beside the recording may hold anything."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if "[Events]" not in text and ((cues := parse_cues(text)) or text.strip()[:6] in ("", "WEBVTT")):
            return cues
        events = pysubs2.SSAFile.from_string(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        # Telemetry with a degree sign in an old encoding is no reason to refuse the recording.
        if not named and _are_telemetry(parse_cues(error.object.decode(errors="replace"))):
            return []
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except (pysubs2.Pysubs2Error, ValueError):
        if not named:
            return []
        raise InputError(f"{path}: not subtitles that can be read. Use SubRip, WebVTT or ASS.") from None
    return [Cue(event.start / 1000, event.end / 1000, plain(event.plaintext)) for event in events if event.is_text]


def _from_tracks(recording: Path, settings: StreamSettings) -> Iterator[list[Cue]]:
    """Of each text track that may tell what was said, best first."""
    with open_file(recording) as container:
        languages = settings.languages
        if (
            not languages
            and (audio := choose_tracks(container, (), settings.sound_track, False).audio)
            and language_of(audio)
        ):
            languages = (language_of(audio),)
        usable = [
            track
            for track in container.streams.subtitles
            if track.codec_context is not None
            and track.codec_context.codec.text_sub
            and not track.disposition & NOT_THE_SPEECH
            and (not languages or language_of(track) in (*languages, ""))
        ]
        ranked = [(track.index, language_of(track)) for track in by_language(usable, languages)]
    for index, language in ranked:
        yield [replace(cue, language=language) for cue in _from_track(recording, index)]


def _from_track(recording: Path, index: int) -> Iterator[Cue]:
    with open_file(recording) as container:
        origin = origin_of(container)
        track = next(one for one in container.streams.subtitles if one.index == index)
        try:
            for packet in container.demux(track):
                if packet.pts is not None and packet.duration:
                    start = float(packet.pts * packet.time_base) - origin
                    end = start + float(packet.duration * packet.time_base)
                    yield from by_voice(Cue(start, end, _text_of(packet, track.codec_context.name)))
        except av.FFmpegError:
            # Reading the picture and sound meets the same damage, and reports it.
            return


def _text_of(packet: av.Packet, codec: str) -> str:
    # FFmpeg's decoders turn all text into ASS, where braces and backslashes are markup.
    match codec:
        case "srt" | "subrip" | "webvtt" | "text":
            return bytes(packet).decode(errors="replace")
        case "mov_text":
            data = bytes(packet)
            return data[2 : 2 + int.from_bytes(data[:2])].decode(errors="replace")
    lines = (line.ass.decode(errors="replace") for line in packet.decode() if isinstance(line, AssSubtitle))
    return "\n".join(pysubs2.SSAEvent(text=line.split(",", ASS_FIELDS_BEFORE_TEXT)[-1]).plaintext for line in lines)
