"""Dynamic batching: several calls of one method go to an adapter as one."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from framelore.models.client import Call
from framelore.models.skills import BatchedVisionModel, Detector, ImageEmbedder, VisionModel

BATCH_METHODS = {
    Detector.detect.__name__: Detector.detect_all.__name__,
    VisionModel.describe.__name__: BatchedVisionModel.describe_all.__name__,
}
"""Each argument of the second is the list of that argument of the first. An adapter with a batch size has both."""
TAKES_LIST = ImageEmbedder.embed_images.__name__


def can_batch(call: Call) -> bool:
    return call.method == TAKES_LIST or call.method in BATCH_METHODS


def size_of(call: Call) -> int:
    """How many images it adds to a batch."""
    return len(call.arguments[0]) if call.method == TAKES_LIST else 1


def join(calls: Sequence[Call]) -> tuple[str, tuple[Any, ...]]:
    """The method and arguments of one call that does the work of all."""
    first = calls[0]
    if len(calls) == 1:
        return first.method, first.arguments
    if first.method == TAKES_LIST:
        return TAKES_LIST, ([image for call in calls for image in call.arguments[0]],)
    return BATCH_METHODS[first.method], tuple(map(list, zip(*(call.arguments for call in calls), strict=True)))


def split(calls: Sequence[Call], result: Any) -> list[Any]:
    """The result of each."""
    if len(calls) == 1:
        return [result]
    if calls[0].method == TAKES_LIST:
        return [result[start:end] for start, end in pairwise(accumulate(map(size_of, calls), initial=0))]
    return [own for _, own in zip(calls, result, strict=True)]
