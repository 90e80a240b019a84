"""One watch on one stream."""

from framelore.config.watches import WatchSettings
from framelore.query.inquiry import Resources
from framelore.query.watches.conditions import Condition
from framelore.query.watches.turns import Memo, Turn


class Lookout:
    def __init__(
        self, name: str, watch: WatchSettings, condition: Condition, stream: str, resources: Resources, memo: Memo
    ) -> None:
        self.memo = memo
        """Changes only when it must be saved again."""

    @property
    def active(self) -> bool:
        raise NotImplementedError

    async def check(self, now: float) -> list[Turn]:
        """`now` is the stream's own newest time. May raise ModelError."""
        raise NotImplementedError

    def end(self, now: float) -> list[Turn]:
        raise NotImplementedError
