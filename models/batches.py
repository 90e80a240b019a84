"""Pictures through a network, as many at a time as it runs well."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framelore.models.inputs import to_pixels
from framelore.models.network import Network
from framelore.models.skills import Image
from framelore.models.torch_network import TorchNetwork

MAX_BATCH_PIXELS = 17 * 512**2
"""A batch of larger pictures has fewer, so that the GPU memory it takes does not grow with `detector_size`."""


def batch_size_of(network: Network) -> int:
    return network.batch_size if isinstance(network, TorchNetwork) else 1


def run_pictures(network: Network, images: Sequence[Image], height: int, width: int) -> list[tuple[NDArray[Any], ...]]:
    """For each picture, its row of each output."""
    size = max(1, min(batch_size_of(network), MAX_BATCH_PIXELS // (height * width)))
    rows: list[tuple[NDArray[Any], ...]] = []
    for first in range(0, len(images), size):
        rows += zip(*network(_stack(images[first : first + size], height, width, network.facts)), strict=True)
    return rows


def _stack(images: Sequence[Image], height: int, width: int, facts: dict[str, Any]) -> NDArray[np.float32]:
    if len(images) == 1:
        return to_pixels(images[0], height, width, facts)
    batch = np.empty((len(images), 3, height, width), np.float32)

    def fill(index: int) -> None:
        batch[index] = to_pixels(images[index], height, width, facts)[0]

    # Scaling a picture takes a core longer than the network takes a GPU.
    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(len(images))))
    return batch
