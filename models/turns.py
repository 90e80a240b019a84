"""The order in which waiting calls run."""

from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from framelore.models.calls import Priority

REPLAY_PASSES = 10
"""How many calls may pass a waiting replay before one of its own goes. Fewer takes more from busy live streams."""

Item = TypeVar("Item")


class Turns(Generic[Item]):
    """A bounded queue: the best priority first, its owners in turn, and each owner's items in order."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._waiting: dict[Priority, dict[str, deque[Item]]] = {priority: {} for priority in Priority}
        self._passes = 0
        self.dropped = 0

    def __len__(self) -> int:
        return sum(len(items) for owners in self._waiting.values() for items in owners.values())

    def add(self, item: Item, priority: Priority, owner: str) -> Item | None:
        """When full, drop and return the newest item of the busiest owner of the worst priority."""
        self._waiting[priority].setdefault(owner, deque()).append(item)
        # A replay needs no bound here: it waits for its results before it asks for more.
        if len(self) - sum(map(len, self._waiting[Priority.REPLAY].values())) <= self._capacity:
            return None
        worst = max(priority for priority, owners in self._waiting.items() if owners and priority != Priority.REPLAY)
        busiest, items = max(self._waiting[worst].items(), key=lambda entry: len(entry[1]))
        dropped = items[-1]
        self.remove(dropped, worst, busiest)
        self.dropped += 1
        return dropped

    def remove(self, item: Item, priority: Priority, owner: str) -> None:
        """Do nothing where it no longer waits."""
        owners = self._waiting[priority]
        if item in owners.get(owner, ()):
            owners[owner].remove(item)
            if not owners[owner]:
                del owners[owner]

    def put_back(self, item: Item, priority: Priority, owner: str) -> None:
        """It was taken and could not be done. It goes first, and needs no room."""
        items = self._waiting[priority].pop(owner, deque())
        items.appendleft(item)
        self._waiting[priority] = {owner: items, **self._waiting[priority]}

    def take(self, wanted: Callable[[Item], bool] = lambda _: True) -> Item | None:
        """The next of those that are wanted. It costs its owner a turn."""
        ahead = (Priority.QUESTION, Priority.REPLAY) if self._passes >= REPLAY_PASSES else ()
        for priority in dict.fromkeys([*ahead, *Priority]):
            owners = self._waiting[priority]
            for owner, items in owners.items():
                for item in filter(wanted, items):
                    items.remove(item)
                    del owners[owner]
                    if items:
                        owners[owner] = items
                    is_passing = priority != Priority.REPLAY and self._waiting[Priority.REPLAY]
                    self._passes = self._passes + 1 if is_passing else 0
                    return item
        return None
