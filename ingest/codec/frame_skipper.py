"""Frame skipping: decodes only the keyframes of a still scene, and a whole group of pictures (GOP) on a change.

While a scene is still, only keyframes are decoded, and the packets between them are held. Their sizes can't tell
whether something happened, since a camera keeps its bit rate level. But a packet that is decoded without those before
it shows only what is new in it, on flat grey. A few such probes a second find a visit that lies between two
keyframes. Where a probe or a keyframe shows anything, the held packets are decoded after all.
"""

import math
from collections import deque
from collections.abc import Iterator

import av
from av.video.frame import PictureType

from framelore.ingest.codec.decoder import PictureDecoder
from framelore.ingest.codec.sampling import STAMP_ROUNDING, FrameSampler
from framelore.ingest.codec.still_detector import ChangeAlarm

TimedFrames = Iterator[tuple[float, av.VideoFrame]]

SKIPPABLE_CODECS = ("h264", "hevc")
"""Their packets can be read alone."""
PROBE_SECONDS = 0.4
"""The largest packet of each such interval is probed. More saves work, and notices a change later."""
MAX_PROBES = 3
"""In an interval, where the first leaves a doubt or can't be decoded alone."""
MAX_GOP_SECONDS, MAX_GOP_BYTES, MAX_GOP_PACKETS = 5.5, 32 << 20, 1000
"""The most that is held. More suits rarer keyframes, and delays an alert by the decoding of it all."""
MAX_TRAIL_SECONDS, REPEAT_AGE = 2.2, 1.0
"""After the first without a frame, the keyframe is shown again, for a time that is older by the second."""
REORDERED_PACKETS = 16
"""The most by which H.264 reorders frames."""


class FrameSkipper:
    """What it gives depends on the packets alone. Give each frame to the sampler before taking the next."""

    def __init__(self, decoder: PictureDecoder, sampler: FrameSampler) -> None:
        self._decoder = decoder
        self._sampler = sampler
        self._stillness = sampler.stillness
        self._fed: deque[float] = deque(maxlen=REORDERED_PACKETS)
        self._key_time = self._shown = -math.inf
        self._whole_keys = False
        self._group: _Gop | None = None
        self._alarm = ChangeAlarm()

    def decode(self, packet: av.Packet | None) -> TimedFrames:
        """None flushes all that is held back."""
        time = None if packet is None else self._decoder.time_of(packet)
        if packet is None or time is None:
            yield from self.wake()
            yield from self._decoder.decode(packet)
        elif packet.is_keyframe:
            yield from self._take_keyframe(packet, time)
        elif self._group:
            yield from self._hold(self._group, packet, time)
        else:
            yield from self._decode(packet, time)

    def wake(self) -> TimedFrames:
        """Decode what is held."""
        group, self._group = self._group, None
        if group:
            shown = self._shown
            for time, packet in group.packets:
                yield from ((time, frame) for time, frame in self._decode(packet, time) if time > shown)

    def _take_keyframe(self, packet: av.Packet, time: float) -> TimedFrames:
        length, self._key_time = time - self._key_time, time
        if self._group and self._group.unprobed:
            yield from self._probe(self._group, time)
        if self._may_skip(length, time):
            if self._group:
                self._alarm.reset_backoff()
            else:
                yield from self._decoder.decode(None)
            key = self._decoder.decode_alone(packet)
            if key is not None and self._stillness.is_still and not self._stillness.differs(key):
                self._group, self._shown = _Gop(time, packet, key), time
                self._sampler.want_next()
                yield time, key
                return
        yield from self.wake()
        yield from self._decode(packet, time)

    def _may_skip(self, group_seconds: float, time: float) -> bool:
        return (
            self._stillness.is_still
            and self._whole_keys
            and PROBE_SECONDS < group_seconds <= MAX_GOP_SECONDS
            and self._decoder.name in SKIPPABLE_CODECS
            and not self._decoder.on_hardware
            and self._alarm.may_probe(time, self._stillness.changed_at)
        )

    def _hold(self, group: "_Gop", packet: av.Packet, time: float) -> TimedFrames:
        group.add(time, packet)
        if group.is_full or packet.is_corrupt:
            yield from self.wake()
        elif group.unprobed and time - group.probed >= PROBE_SECONDS - STAMP_ROUNDING:
            yield from self._probe(group, time)
        if self._group and time - self._shown > MAX_TRAIL_SECONDS:
            # Questions about now need a recent frame. What is newer stays open to going back.
            self._shown = time - REPEAT_AGE
            yield self._shown, group.key

    def _probe(self, group: "_Gop", time: float) -> TimedFrames:
        largest_first = sorted(group.unprobed, key=lambda packet: packet.size)[::-1]
        group.unprobed, group.probed = [], time
        activities = (self._activity(packet) for packet in largest_first[:MAX_PROBES])
        if self._alarm.triggers(time, (activity for activity in activities if activity is not None)):
            yield from self.wake()

    def _activity(self, packet: av.Packet) -> float | None:
        patch = self._decoder.decode_alone(packet)
        return None if patch is None else self._stillness.activity(patch)

    def _decode(self, packet: av.Packet, time: float) -> TimedFrames:
        spare = any(self._sampler.goes_before(other, time) for other in self._fed)
        if not packet.is_discard:
            self._fed.append(time)
        for shown, frame in self._decoder.decode_if_needed(packet) if spare else self._decoder.decode(packet):
            if abs(shown - self._key_time) < STAMP_ROUNDING:
                # With intra refresh, a packet that is marked as a keyframe holds only a strip of one.
                self._whole_keys = frame.pict_type == PictureType.I
            yield shown, frame


class _Gop:
    """The packets since a keyframe."""

    def __init__(self, time: float, packet: av.Packet, key: av.VideoFrame) -> None:
        self.key = key
        self.packets = [(time, packet)]
        self.unprobed: list[av.Packet] = []
        self.probed = time
        self._bytes = packet.size

    @property
    def is_full(self) -> bool:
        seconds = abs(self.packets[-1][0] - self.packets[0][0])
        return seconds > MAX_GOP_SECONDS or self._bytes > MAX_GOP_BYTES or len(self.packets) > MAX_GOP_PACKETS

    def add(self, time: float, packet: av.Packet) -> None:
        self.packets.append((time, packet))
        self._bytes += packet.size
        # A leading frame of an open GOP refers to the GOP before, and can't be decoded without that.
        if time > self.packets[0][0]:
            self.unprobed.append(packet)
