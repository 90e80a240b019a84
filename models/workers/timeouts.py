"""How long a model may take before it counts as hung."""

from dataclasses import dataclass

from framelore.models.parts import ModelPart

STEADY_PARTS: frozenset[ModelPart] = frozenset({"detector", "image_text", "appearance", "screen_text"})
"""They take much the same time for each picture, and all sight waits for them."""
SLACK = 10
"""How many times slower than its slowest recent call an honest call may be."""
FADING = 0.98
"""What is left of a slow call's weight after each later one."""


@dataclass(frozen=True)
class Timeouts:
    call_seconds: float = 300
    """A call that takes longer has hung. Shorter recovers sooner, and fails honest calls on a busy machine."""
    sight_seconds: float = 30
    """The same for a model of sight that is known to be quick. A stream's backlog holds about this much."""
    chat_seconds: float = 1800
    """The first chat call also downloads its model."""
    retry_load_seconds: float = 60
    """For this long after a failed load, calls to that model fail at once."""
    placement_seconds: float = 120
    """How long calls wait while a cluster has no worker for them. It covers an actor's start on another node."""
    silence_seconds: float = 30
    """A cluster whose head is silent for this long is left, and joined anew. Ray itself would wait twice as long."""
    waiting_calls: int = 256
    """In each lane. A waiting call may hold a frame."""


USUAL = Timeouts()


class AdaptiveTimeout:
    """Learns how quick one worker's models are, so that a hang is seen early, and slowness is not taken for one."""

    def __init__(self, timeouts: Timeouts) -> None:
        self._timeouts = timeouts
        self._slowest: dict[ModelPart, float] = {}

    def limit(self, part: ModelPart, pictures: int) -> float:
        timeouts = self._timeouts
        if part not in self._slowest:
            return timeouts.chat_seconds if part == "chat" else timeouts.call_seconds
        return min(max(timeouts.sight_seconds, SLACK * self._slowest[part] * pictures), timeouts.call_seconds)

    def took(self, part: ModelPart, pictures: int, seconds: float) -> None:
        if part in STEADY_PARTS:
            self._slowest[part] = max(seconds / max(pictures, 1), FADING * self._slowest.get(part, 0))

    def ran_out(self, part: ModelPart, pictures: int) -> None:
        """The next gets twice as long, in case the machine has only become slow."""
        self.took(part, pictures, 2 * self.limit(part, pictures) / SLACK)
