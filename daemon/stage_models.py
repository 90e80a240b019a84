"""Which models each stage needs."""

from collections.abc import Collection

from framelore.config.streams import Stage
from framelore.ingest.types.media import Sense
from framelore.models.parts import ModelPart
from framelore.query.types.context import Resources

PLANNING: frozenset[ModelPart] = frozenset({"parser", "sentences", "detector"})
"""Every question needs these. The detector says which things can be counted."""
READING: frozenset[ModelPart] = frozenset({"reranker", "reader"})
LISTENING: frozenset[ModelPart] = READING | {"reasoner"}
FOR_WORK: dict[Stage, tuple[ModelPart, ...]] = {
    "sightings": ("detector", "appearance", "image_text", "phrases"),
    "key_frames": ("image_text",),
    "captions": ("image_text", "vision"),
    "screen_text": ("screen_text",),
    "speech": ("speech",),
    "episodes": ("sentences", "parser"),
}
FOR_QUESTIONS: dict[Stage, frozenset[ModelPart]] = {
    "key_frames": frozenset({"phrases"}),
    "captions": READING | {"phrases"},
    "screen_text": READING,
    "speech": LISTENING,
}
"""About what the stage stored."""


def working_parts(
    resources: Resources, stream: str, senses: Collection[Sense] = ("sight", "hearing")
) -> set[ModelPart]:
    """Those that a stream's stages call, where it has these senses."""
    stages = resources.settings.stream(stream).stages
    idle = {stage for stage in stages - {"episodes"} if ("hearing" if stage == "speech" else "sight") not in senses}
    parts = {part for stage in stages - idle for part in FOR_WORK[stage]}
    return parts - {"vision"} if resources.served.limits("caption", [stream]) else parts
