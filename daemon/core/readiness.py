"""How far a daemon is in starting or stopping."""

from dataclasses import dataclass

LOADING = "The models are loading."


@dataclass
class ReadinessState:
    not_ready: str | None = None
    """Why `/readyz` fails."""
    can_answer: bool = True
    """False until questions can be planned. A model of one stage may be missing all the same."""
    stopping: bool = False

    def stop(self) -> None:
        self.not_ready, self.stopping = "The daemon is stopping.", True
