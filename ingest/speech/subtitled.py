"""Whether subtitles give all the words of a passage, so that it needs no recognition."""

import re
from collections import deque

from framelore.ingest.speech.segmenter import SoundSegment
from framelore.ingest.speech.vad import STEP_SECONDS
from framelore.ingest.types.media import Cue

SLACK_SECONDS = 0.5
"""By which a voice may begin before its subtitle, or outlast it."""
BARE_SECONDS = 0.3
"""More of a voice with no subtitle may be a word that they lack."""
LEAST_PACE = 8.0
"""Letters for each second of a voice. Speech has 12 to 20, so fewer are a title or a digest."""
REMEMBERED = 200
DESCRIPTION = re.compile(r"\[[^]]*\]|\([^)]*\)")


class Subtitled:
    def __init__(self) -> None:
        self._cues: deque[tuple[Cue, int]] = deque(maxlen=REMEMBERED)

    def add(self, cue: Cue) -> None:
        if letters := sum(map(str.isalnum, DESCRIPTION.sub("", cue.text))):
            self._cues.append((cue, letters))

    def covers(self, passage: SoundSegment, language: str) -> bool:
        """`language` is that of the speech, if it is known. Subtitles in another are a translation."""
        own = [(cue, letters) for cue, letters in self._cues if language and cue.language == language]
        if not own or not passage.has_voice:
            return False
        voiced = [passage.start + time for time in passage.voiced_times(0, passage.seconds)]
        told = set[float]()
        for cue, letters in own:
            if letters >= LEAST_PACE * STEP_SECONDS * sum(cue.time <= time <= cue.end for time in voiced):
                told.update(time for time in voiced if cue.time - SLACK_SECONDS <= time <= cue.end + SLACK_SECONDS)
        return bool(told) and (len(voiced) - len(told)) * STEP_SECONDS <= BARE_SECONDS
