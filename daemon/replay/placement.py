"""Gives each file of a replay its start, and says what was guessed."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import tzinfo

from framelore.config.errors import InputError
from framelore.daemon.replay.discovery import end_of, is_free, place, resumed
from framelore.daemon.replay.start_times import SLACK_SECONDS, UNDATED, Clip, tell
from framelore.ingest.codec.probe import USUAL_RATE
from framelore.ingest.types.observations import Recording
from framelore.memory.store.store import Store

PlacementNote = tuple[str, str]
"""What it is about, and its text."""
FLAGS = "Give --start or --time-from if that is wrong."


class Placer:
    def __init__(self, store: Store, zone: tzinfo, start: float | None, frame_rate: float | None) -> None:
        """`start` and `frame_rate` are what the user gave."""
        self._store = store
        self._zone = zone
        self._start = start
        self._frame_rate = frame_rate
        self._ends: dict[str, float] = {}
        self._told_zone = False

    async def place(self, stream: str, clip: Clip) -> tuple[Recording, list[PlacementNote]]:
        """A start that the user gave must be free. Any other moves to the stream's end if it is taken."""
        is_given = self._start is not None and clip.start is not None and stream not in self._ends
        if recording := await resumed(self._store, stream, clip.file):
            remarks = list(self._unheeded(clip, recording))
        else:
            start, remark = await self._start_of(stream, clip, is_given)
            recording = await place(self._store, stream, clip.file, start)
            remarks = [("start", remark)] * bool(remark) + list(self._about_rate(clip))
        if clip.dated and clip.start is not None and abs(clip.start - recording.start) <= SLACK_SECONDS:
            recording = replace(recording, dated=True)
        self._ends[stream] = recording.end
        return recording, remarks

    async def _start_of(self, stream: str, clip: Clip, is_given: bool) -> tuple[float, str]:
        file, doubt = clip.file, clip.doubt
        if clip.start is not None:
            start = clip.start
        elif stream in self._ends:
            start, doubt = self._ends[stream], doubt and f"{doubt}, so it follows the file before it"
        else:
            start, doubt = (
                file.modified - file.duration,
                f"{doubt or UNDATED}, so it ends when the file was last changed",
            )
        if not await is_free(self._store, stream, start, file.duration, clip.start is not None):
            taken = f"{stream} already holds footage from {tell(start, self._zone)}"
            if is_given:
                raise InputError(f"{file.path}: {taken}. Give another --start or --name.")
            start, doubt = await end_of(self._store, stream), f"{clip.doubt or taken}, so it follows all that is stored"
        when = tell(start, self._zone)
        if doubt:
            return start, f"its start, {when}, is a guess: {doubt}. {FLAGS}"
        if clip.by_local_name and not self._told_zone:
            self._told_zone = True
            return start, f"it starts at {when}, as its name says. Times in names are read in {self._zone}. {FLAGS}"
        return start, ""

    def _about_rate(self, clip: Clip) -> Iterator[PlacementNote]:
        rate = clip.file.frame_rate
        if rate and not self._frame_rate:
            basis = "" if rate == USUAL_RATE else ", from the times in its name"
            yield (
                "frame_rate",
                f"it states no frame rate, and {rate:g} frames a second is a guess{basis}. "
                "All its times and lengths rest on that. Give --frame-rate if it is wrong.",
            )
        elif self._frame_rate and not rate and "sight" in clip.file.senses:
            yield "frame_rate", "it states its own frame rate, so --frame-rate is not used for it."

    def _unheeded(self, clip: Clip, recording: Recording) -> Iterator[PlacementNote]:
        cure = f"To change that, first run: framelore forget --stream {recording.stream}"
        if clip.start is not None and abs(clip.start - recording.start) > SLACK_SECONDS:
            yield "start", f"it is already stored from {tell(recording.start, self._zone)}, and stays there. {cure}"
        if self._frame_rate and clip.file.frame_rate and self._frame_rate != (recording.frame_rate or USUAL_RATE):
            yield (
                "frame_rate",
                f"it is already stored at {recording.frame_rate or USUAL_RATE:g} frames a second. {cure}",
            )
