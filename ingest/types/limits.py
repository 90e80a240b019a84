"""Resource limits on a source's media. Each lies above real use, and is met before memory is spent."""

import math

import av

from framelore.config.errors import InputError

MAX_PIXELS = 40_000_000
"""In a picture. 8K has 33 million. A decoder may keep 16 pictures."""
MAX_SIDE = 16_384
"""Pixels."""
MAX_FPS = 500
"""Phones film slow motion at 240 frames a second."""
MAX_TRACKS = 200
"""Of any kind. A film with all its languages and fonts has about 100."""
MAX_SOUND_TRACKS = 16
"""That are listened to together. A studio's recorder has as many. Sound on a further one is a gap."""
SAMPLE_RATES = (1_000, 768_000)
"""Samples a second. A far lower rate would swell a few bytes into hours of sound."""

DECODER_LIMITS = {"max_pixels": str(round(1.05 * MAX_PIXELS))}
"""For a picture that grows later, or is decoded while its container is opened. FFmpeg counts its padding too."""
CONTAINER_LIMITS = {"max_streams": str(MAX_TRACKS + 1)}


class BeyondLimit(InputError):
    """Its text names no file or URL."""


class TooManyTracks(BeyondLimit):
    def __init__(self) -> None:
        super().__init__(f"it has more than {MAX_TRACKS} tracks. Keep only the picture and sound that count.")


def check_picture(video: av.VideoStream) -> None:
    width, height = video.codec_context.width, video.codec_context.height
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise BeyondLimit(
            f"its picture is {width}×{height}, and the limit is {MAX_PIXELS // 10**6} million pixels, "
            f"or {MAX_SIDE} on a side. Scale it down."
        )


def check_sound(audio: av.AudioStream) -> None:
    rate, (least, most) = audio.codec_context.sample_rate, SAMPLE_RATES
    # A live track may not have told its rate yet.
    if rate and not least <= rate <= most:
        raise BeyondLimit(f"its sound has {rate} samples a second, and the limits are {least} and {most}.")


class FrameRateLimit:
    """Counts picture packets, since a stated rate is often only the unit of the timestamps."""

    def __init__(self) -> None:
        self._first = self._last = self._came = -math.inf
        self._count = 0

    def count(self, stamp: float | None, now: float = 0) -> None:
        """Raises BeyondLimit. Give a live source's clock too: a camera whose stamps crawl is not fast."""
        if stamp is None or stamp == self._last:
            return
        self._last = stamp
        if abs(stamp - self._first) >= 1 or now - self._came >= 1:
            self._first, self._came, self._count = stamp, now, 0
        self._count += 1
        # The one more allows for stamps that were rounded.
        if self._count > MAX_FPS + 1:
            raise BeyondLimit(f"its picture has more than {MAX_FPS} frames a second. Lower its frame rate.")
