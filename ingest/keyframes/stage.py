"""The stage of sight that comes after tracking: key frame selection and OCR."""

from collections.abc import Sequence

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.keyframes.ocr import ScreenTextStage
from framelore.ingest.keyframes.selector import KeyFrameSelector
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import KeyFrameReason, Record
from framelore.models.client import Models, Priority
from framelore.models.skills import Box

KEY_FRAME_STAGES = frozenset({"key_frames", "captions", "screen_text"})


class KeyFrameStage:
    """Takes a stream's frames in order, each with what tracking made of it."""

    def __init__(self, stream: str, settings: StreamSettings, models: Models) -> None:
        keeping = models.on_behalf_of(stream, Priority.KEY_FRAMES)
        self._stages = settings.stages
        self._key_frames = KeyFrameSelector(stream, keeping)
        self._text = ScreenTextStage(stream, keeping)

    async def see(
        self, frame: Frame, thumbnail: Thumbnail, events: set[KeyFrameReason], followed: Sequence[Box]
    ) -> list[Record]:
        records: list[Record] = []
        # Captions learn of change from key frames.
        if self._stages & {"key_frames", "captions"}:
            records += await self._key_frames.see(frame, thumbnail, events, followed)
        if "screen_text" in self._stages:
            records += await self._text.see(frame, thumbnail, "cut" in events)
        return records

    def peek(self) -> list[Record]:
        return [*self._key_frames.peek(), *self._text.peek()]

    def finish(self) -> list[Record]:
        return [*self._key_frames.finish(), *self._text.finish()]
