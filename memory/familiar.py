"""Views that have been put in words before. A fixed camera comes back to its empty scene after every visit."""

from collections.abc import Hashable
from dataclasses import dataclass

from framelore.ingest.gate import Glance

MAX_VIEWS = 8
"""For one stream, at a tenth of a megabyte each. The one that was matched longest ago goes."""
SAME_SHARE = 0.005
"""Of the picture, the most that may differ. It is half of the least change that makes a key frame."""


@dataclass(frozen=True, eq=False)
class _View:
    glance: Glance
    cast: Hashable
    words: str


class FamiliarViews:
    """`cast` is what is tracked in the view. It tells apart views that differ by a small thing."""

    def __init__(self) -> None:
        self._views: list[_View] = []

    def words_for(self, glance: Glance, cast: Hashable) -> str | None:
        for view in self._views:
            if view.cast == cast and _look_alike(view.glance, glance):
                self._views.remove(view)
                self._views.insert(0, view)
                return view.words
        return None

    def note(self, glance: Glance, cast: Hashable, words: str) -> None:
        self._views = [_View(glance, cast, words), *self._views][:MAX_VIEWS]


def _look_alike(before: Glance, now: Glance) -> bool:
    # Exposure is set aside in the comparison, and a blank picture has nothing else.
    return not (now.blank or now.relit(before)) and now.changed(before).mean() <= SAME_SHARE
