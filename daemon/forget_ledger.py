"""What has been forgotten, and what of that is yet to be carried out. It keeps it from being stored or shown again."""

from collections.abc import Collection
from contextlib import suppress

from pydantic import BaseModel

from framelore.config.errors import FrameloreError
from framelore.daemon.core.json_state import JsonState
from framelore.ingest.types.wall_clock import Correction
from framelore.memory.retention.redaction import Redaction, StoredRedaction, admitted
from framelore.memory.retention.request import ForgetOrder
from framelore.query.types.context import Resources

FILE_NAME = "forgotten.json"


class StoredForgetting(BaseModel):
    blanks: dict[str, StoredRedaction] = {}
    """By stream. A replayed file still holds them, and nothing may be stored in them again."""
    orders: dict[str, ForgetOrder] = {}
    """Those that were begun and not finished."""
    retained: dict[str, bool] = {}
    """The orders after which the broker's retained pictures are yet to be cleared."""
    cuts: dict[str, float] = {}
    """The uploads that are yet to be rewritten without their stream's redactions, and when each starts."""
    finished: dict[str, int] = {}
    """How many `orders` were. By that an open page knows to drop what it holds."""


class ForgetLedger:
    def __init__(self, resources: Resources) -> None:
        """It blocks."""
        self._footage = resources.footage
        self._state = JsonState(resources.settings.data / FILE_NAME, StoredForgetting)
        self.redactions: dict[str, Redaction] = {}
        resources.store.admit = lambda records: admitted(self.redactions, records) if self.redactions else records
        self._load_redactions()

    @property
    def value(self) -> StoredForgetting:
        return self._state.value

    @property
    def finished(self) -> int:
        return self._state.value.finished.get("orders", 0)

    @property
    def stale_pictures(self) -> list[str]:
        return list(self._state.value.retained)

    async def pictures_cleared(self, stale: list[str]) -> None:
        # On a full disk they are only cleared once more.
        with suppress(FrameloreError):
            await self._state.change(retained=dict.fromkeys(stale))

    async def redate(self, streams: Collection[str], fix: Correction) -> None:
        """Or an interval that was forgotten over a jump would keep all that the clock skipped from being stored."""

        def moved(blanks: dict[str, StoredRedaction]) -> dict[str, StoredRedaction]:
            return blanks | {
                name: {part: list(fix.spans(spans)) for part, spans in blanks[name].items()}
                for name in blanks.keys() & streams
            }

        if (kept := self._state.value).blanks:
            await self._state.change(
                blanks=dict(moved(kept.blanks)),
                orders={key: one.model_copy(update={"blanks": moved(one.blanks)}) for key, one in kept.orders.items()},
            )
            self._load_redactions()

    async def begin(self, key: str, order: ForgetOrder, cuts: dict[str, object]) -> None:
        blanks = {
            name: (self.redactions.get(name, Redaction()) | redaction).stored()
            for name, redaction in order.by_stream().items()
            if not order.keeps_uploads
        }
        await self._state.change(orders={key: order}, blanks=dict(blanks), cuts=cuts)
        self._load_redactions()

    async def end(self, key: str, order: ForgetOrder) -> None:
        lifted = dict.fromkeys(() if order.keeps_uploads else order.streams)
        await self._state.change(orders={key: None}, blanks=lifted, finished={"orders": self.finished + 1})
        self._load_redactions()

    async def note_cut(self, upload: str) -> None:
        await self._state.change(cuts={upload: None})

    async def note_stale_pictures(self, key: str) -> None:
        await self._state.change(retained={key: True})

    def _load_redactions(self) -> None:
        self.redactions = {stream: Redaction.of(stored) for stream, stored in self._state.value.blanks.items()}
        self._footage.hidden = {stream: redaction.video for stream, redaction in self.redactions.items()}
