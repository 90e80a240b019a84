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
    """A start that is published again after a crash changes nothing. What follows it brings its description along."""
    identity = _firing_id(alert.stream, alert.id)
    earlier, time = next(iter(await store.get(Firing, [identity])), None), alert.time.timestamp()
    if alert.phase == "start" and not earlier:
        firing = Firing(
            id=identity, stream=alert.stream or "", start=time, end=time, watch=alert.watch, alert="", since=since
        )
        await store.put([_holding(firing, alert)], wait=False)
    elif alert.phase == "update" and earlier:
        await store.put([_holding(earlier, alert.model_copy(update={"phase": "start"}))], wait=False)
    elif alert.phase == "end" and earlier:
        start = Alert.model_validate_json(earlier.alert).citing(alert.cited("subject"))
        await store.put([replace(_holding(earlier, start), end=max(earlier.start, time), ended=True)], wait=False)


async def recorded_start(store: Store, stream: str | None, identity: str) -> Alert | None:
    """With its newest description and revision."""
    found = await store.get(Firing, [_firing_id(stream, identity)])
    return Alert.model_validate_json(found[0].alert) if found else None


def _firing_id(stream: str | None, identity: str) -> str:
    """The start and the end of an occurrence share only their id."""
    return f"firing.{stream or ''}.{hashlib.sha256(identity.encode()).hexdigest()[:20]}"


def _holding(firing: Firing, start: Alert) -> Firing:
    text = start.description if start.description.startswith(start.text) else f"{start.text} {start.description}"
    return replace(firing, text=text, alert=start.model_dump_json())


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
