"""The alerts that fired, kept in the memory."""

import hashlib
from dataclasses import replace
from datetime import UTC, datetime

from fastapi import APIRouter

from framelore.daemon.core.events import Alert
from framelore.daemon.core.links import drop_dead_links
from framelore.daemon.core.paging import Cursor, Limit, Page
from framelore.memory.store.store import Store
from framelore.memory.types.records import Firing
from framelore.query.tools.browse.listings import Listings
from framelore.query.types.context import Resources


class Fired(Alert):
    end: datetime | None


async def record_alert(store: Store, alert: Alert, since: float | None = None) -> None:
    """An alert that is published again after a crash changes nothing."""
    # The start and the end of an occurrence share only their id.
    identity = f"firing.{alert.stream or ''}.{hashlib.sha256(alert.id.encode()).hexdigest()[:20]}"
    earlier, time = next(iter(await store.get(Firing, [identity])), None), alert.time.timestamp()
    if alert.phase == "start" and not earlier:
        firing = Firing(
            id=identity,
            stream=alert.stream or "",
            start=time,
            end=time,
            text=alert.text,
            watch=alert.watch,
            alert=alert.model_dump_json(),
            since=since,
        )
        await store.put([firing], wait=False)
    elif alert.phase == "end" and earlier:
        await store.put([replace(earlier, end=max(earlier.start, time), ended=True)], wait=False)


def firing_routes(resources: Resources) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/alerts")
    async def alerts(cursor: Cursor = 0, limit: Limit = 50) -> Page[Fired]:
        """The newest first."""
        firings = await Listings(resources, cursor, limit).firings()
        items = [_fired(firing) for firing in firings.items]
        await drop_dead_links([shown for item in items for shown in item.evidence], resources)
        return Page[Fired](items=items, next=firings.next)

    return router


def _fired(firing: Firing) -> Fired:
    end = datetime.fromtimestamp(firing.end, UTC) if firing.ended else None
    return Fired(**dict(Alert.model_validate_json(firing.alert)), end=end)
