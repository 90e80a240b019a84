"""How long a model may take before it counts as hung."""

from dataclasses import dataclass

from framelore.models.parts import ModelPart

ADAPTIVE_PARTS: frozenset[ModelPart] = frozenset({"detector", "image_text", "appearance", "screen_text"})
"""They take much the same time for each image, and all video analysis waits for them."""
TIMEOUT_FACTOR = 10
"""How many times slower than its slowest recent call a call may be, and not count as hung."""
DECAY = 0.98
"""What is left of a slow call's weight after each later one."""


@dataclass(frozen=True)
class Timeouts:
    call_seconds: float = 300
    """A call that takes longer has hung. Shorter recovers sooner, and fails slow calls on a busy machine."""
    sight_seconds: float = 30
    """The same for an image model that is known to be fast. A stream's backlog holds about this much."""
    chat_seconds: float = 1800
    """The first chat call also downloads its model."""
    retry_load_seconds: float = 60
    """For this long after a failed load, calls to that model fail at once."""
    placement_seconds: float = 120
    """How long calls wait while a cluster has no worker for them. It covers an actor's start on another node."""
    heartbeat_seconds: float = 30
    """With no heartbeat from a cluster for this long, the daemon reconnects. Ray would wait twice as long."""
    waiting_calls: int = 256
    """In each lane. A waiting call may hold a frame."""


DEFAULT_TIMEOUTS = Timeouts()


class AdaptiveTimeout:
    """Learns how quick one worker's models are, so that a hang is seen early, and slowness is not taken for one."""

    def __init__(self, timeouts: Timeouts) -> None:
        self._timeouts = timeouts
        self._slowest: dict[ModelPart, float] = {}

    def limit(self, part: ModelPart, images: int) -> float:
        timeouts = self._timeouts
        if part not in self._slowest:
            return timeouts.chat_seconds if part == "chat" else timeouts.call_seconds
        return min(max(timeouts.sight_seconds, TIMEOUT_FACTOR * self._slowest[part] * images), timeouts.call_seconds)

    def record(self, part: ModelPart, images: int, seconds: float) -> None:
        if part in ADAPTIVE_PARTS:
            self._slowest[part] = max(seconds / max(images, 1), DECAY * self._slowest.get(part, 0))

    def back_off(self, part: ModelPart, images: int) -> None:
        """The next gets twice as long, in case the machine has only become slow."""
        self.record(part, images, 2 * self.limit(part, images) / TIMEOUT_FACTOR)
