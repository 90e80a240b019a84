"""The shape of each step that derives records from a stream."""

from typing import Protocol


class Layer(Protocol):
    """Builds from what the store holds of one stream. A new Layer resumes from the store."""

    async def advance(self, until: float) -> None:
        """Build up to this time, before which observations are settled, and leave the open tail readable."""

    async def finish(self, until: float) -> None:
        """Build up to this time, and close the tail. The layer can go on after a break."""
