"""Multichannel speech recognition: a transcriber for each distinct channel, with crosstalk deduplicated."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from rapidfuzz.utils import default_process

from framelore.config.streams import StreamSettings
from framelore.ingest.speech.transcriber import StreamTranscriber
from framelore.ingest.types.media import Sound
from framelore.ingest.types.observations import Record, Utterance, retraction
from framelore.models.client import ModelError, Models

SAME_MOMENT = 1.0
"""Seconds between two hearings of one word."""
REPEATED_SHARE = 0.6
"""With so many of its words heard on another channel, an utterance is the same one through another microphone."""

Step = tuple[int, Callable[[], Awaitable[list[Record]]]]


class MultichannelTranscriber:
    """Has a StreamTranscriber's methods, and emits once what two channels both caught."""

    def __init__(self, stream: str, settings: StreamSettings, models: Models) -> None:
        self._make = partial(StreamTranscriber, stream, settings, models)
        self._transcribers = {0: self._make()}
        self.subtitled = self._transcribers[0].subtitled
        """Subtitles tell the main sound, not what another channel has apart."""
        self._open = {0}
        self._emitted: dict[str, tuple[int, Utterance]] = {}
        self._due: list[Record] = []

    @property
    def settled(self) -> float:
        return min([*(self._transcribers[voice].settled for voice in self._open), *(one.start for one in self._due)])

    @property
    def is_listening(self) -> bool:
        return any(self._transcribers[voice].is_listening for voice in self._open)

    async def hear(self, sound: Sound) -> list[Record]:
        voices = {0: sound.samples, **sound.apart}
        self._transcribers |= {voice: self._make(channel=voice) for voice in voices.keys() - self._transcribers.keys()}
        steps: list[Step] = [
            (voice, partial(self._transcribers[voice].hear, Sound(sound.time, samples)))
            for voice, samples in voices.items()
        ]
        steps += [(voice, self._transcribers[voice].finish) for voice in sorted(self._open - voices.keys())]
        self._open |= voices.keys()
        records = await self._run(steps)
        self._open = set(voices)
        return records

    async def peek(self) -> list[Record]:
        return await self._run([(voice, self._transcribers[voice].peek) for voice in sorted(self._open)])

    async def finish(self) -> list[Record]:
        return await self._run([(voice, self._transcribers[voice].finish) for voice in sorted(self._open)])

    async def _run(self, steps: list[Step]) -> list[Record]:
        failure = None
        for voice, step in steps:
            try:
                self._due += [emitted for record in await step() for emitted in self._deduplicate(voice, record)]
            except ModelError as error:
                failure = failure or error
        if failure:
            raise failure
        since = self.settled - SAME_MOMENT
        self._emitted = {key: emitted for key, emitted in self._emitted.items() if emitted[1].end >= since}
        due, self._due = self._due, []
        return list({record.id: record for record in due}.values())

    def _deduplicate(self, voice: int, record: Record) -> list[Record]:
        was_emitted = self._emitted.pop(record.id, None)
        if not isinstance(record, Utterance):
            return [record]
        others = [one for own, one in self._emitted.values() if own != voice]
        if _repeats(record, (one for one in others if one.final or not record.final)):
            return [retraction(was_emitted[1])] if was_emitted else []
        repeated = [one for one in others if (record.final or not one.final) and _repeats(one, [record])]
        for one in repeated:
            del self._emitted[one.id]
        self._emitted[record.id] = voice, record
        return [*map(retraction, repeated), record]


def _repeats(utterance: Utterance, others: Iterable[Utterance]) -> bool:
    heard = [(default_process(word.text), word.start) for other in others for word in other.words]
    found = sum(
        any(abs(word.start - start) <= SAME_MOMENT and default_process(word.text) == text for text, start in heard)
        for word in utterance.words
    )
    return bool(found) and found >= REPEATED_SHARE * len(utterance.words)
