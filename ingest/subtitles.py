"""Cues, from a subtitle file or a recording's own text track."""

import html
from collections.abc import Iterator
from pathlib import Path

import av
import pysubs2
from av.stream import Disposition
from av.subtitles.subtitle import AssSubtitle

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.media import Cue
from framelore.ingest.tracks import by_language, choose_tracks, language_of, open_file, origin_of

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
ASS_FIELDS_BEFORE_TEXT = 8


def read_cues(recording: Path, duration: float, settings: StreamSettings) -> list[Cue]:
    """In order, in seconds from the recording's start, and cut to its length."""
    beside = (recording.with_suffix(suffix) for suffix in SUFFIXES)
    file = settings.subtitles or next((path for path in beside if path.is_file()), None)
    cues = _from_file(file) if file else _from_track(recording, settings.languages)
    within = (Cue(max(cue.time, 0), min(cue.end, duration), cue.text, cue.language) for cue in cues)
    return sorted((cue for cue in within if cue.text and cue.time < cue.end), key=lambda cue: cue.time)


def _from_file(path: Path) -> list[Cue]:
    try:
        events = pysubs2.load(str(path), encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except (pysubs2.Pysubs2Error, ValueError):
        raise InputError(f"{path}: not subtitles that can be read. Use SubRip, WebVTT or ASS.") from None
    return [Cue(event.start / 1000, event.end / 1000, _plain(event)) for event in events if event.is_text]


def _from_track(recording: Path, languages: tuple[str, ...]) -> Iterator[Cue]:
    with open_file(recording) as container:
        if not languages and (audio := choose_tracks(container).audio) and language_of(audio):
            languages = (language_of(audio),)
        # A forced track holds only signs and foreign lines, and one in another language is not what was said.
        usable = [
            track
            for track in container.streams.subtitles
            if track.codec_context is not None
            and track.codec_context.codec.text_sub
            and Disposition.forced not in track.disposition
            and (not languages or language_of(track) in (*languages, ""))
        ]
        track = by_language(usable, languages)
        if track is None:
            return
        origin, language = origin_of(container), language_of(track)
        try:
            for packet in container.demux(track):
                if packet.pts is None or not packet.duration:
                    continue
                start = float(packet.pts * packet.time_base) - origin
                for line in packet.decode():
                    if isinstance(line, AssSubtitle):
                        marked = line.ass.decode(errors="replace").split(",", ASS_FIELDS_BEFORE_TEXT)[-1]
                        end = start + float(packet.duration * packet.time_base)
                        yield Cue(start, end, _plain(pysubs2.SSAEvent(text=marked)), language)
        except av.FFmpegError:
            # Reading the picture and sound meets the same damage, and reports it.
            return


def _plain(event: pysubs2.SSAEvent) -> str:
    return " ".join(html.unescape(event.plaintext).split())
