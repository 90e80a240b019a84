"""Routes that list, add, change, remove and try watches."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel

from framelore.config.errors import InputError
from framelore.config.watches import WatchSettings
from framelore.daemon.alerts.alerts import to_alert
from framelore.daemon.alerts.descriptions import subject_of
from framelore.daemon.core.events import Alert
from framelore.daemon.core.paging import Page, Paged
from framelore.daemon.core.rate_limit import caller_of
from framelore.daemon.service import Service
from framelore.daemon.watches.checks import to_watch
from framelore.daemon.watches.registry import WatchRow
from framelore.query.types.conditions import Condition
from framelore.query.types.messages import Moment
from framelore.query.watches.backtest import backtest
from framelore.query.watches.transitions import Transition

MAX_TRIED_ALERTS = 1000
MAX_DESCRIBED = 20
"""The last firings of a backtest. Each description takes several reads."""


class NewWatch(BaseModel, extra="allow"):
    """Any key of a watch's settings may stand beside this."""

    name: str


class WatchChange(BaseModel, extra="allow"):
    """Any key of a watch's settings may stand beside this."""

    enabled: bool | None = None


class Trial(BaseModel, extra="allow"):
    """The keys of a watch's settings, or the name of a watch, and the stretch to try it on."""

    name: str | None = None
    since: Moment | None = None
    until: Moment | None = None


class Tried(Page[Alert]):
    understood: str
    total: int
    """How often it would have fired. `items` has the alerts of the last of those times."""


def watch_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/watches")
    watches = service.watches

    @router.get("")
    async def listed(paging: Paged) -> Page[WatchRow]:
        await watches.meanings.prepare()
        return paging.of(watches.rows())

    @router.post("", status_code=201)
    async def add(body: NewWatch) -> WatchRow:
        return watches.row(await watches.add(body.name, body.model_extra or {}))

    @router.post("/test")
    async def try_on_the_past(body: Trial, paging: Paged, request: Request) -> Tried:
        service.questions.check_rate(caller_of(request.scope))
        fields: dict[str, Any] = body.model_extra or {}
        if body.name and not (fields.get("when") or fields.get("exact")):
            given = {key: value for key, value in fields.items() if value}
            fields = watches.row(body.name).model_dump(include=set(WatchSettings.model_fields)) | given
        watch = to_watch(fields)
        if not isinstance(condition := await watches.meanings.interpret(watch, body.name), Condition):
            raise InputError("To try a scheduled question, ask it.")
        window = await service.answerer.window(condition.streams, body.since, body.until, None)
        name = body.name or "test"
        turns = await backtest(name, watch, condition, service.resources, window)
        page = paging.of(turns[-MAX_TRIED_ALERTS:])
        described = {turn.id for turn in turns[-2 * MAX_DESCRIBED :]}

        async def told(turn: Transition) -> Alert:
            alert, is_described = await to_alert(name, turn, service.resources), turn.id in described
            subject = turn.subject if is_described and turn.phase == "start" else None
            return alert.citing(await subject_of(alert, subject, service.resources))

        return Tried(
            items=[await told(turn) for turn in page.items],
            next=page.next,
            understood=condition.understood,
            total=sum(turn.phase == "start" for turn in turns),
        )

    @router.patch("/{name}")
    async def change(name: str, body: WatchChange) -> WatchRow:
        if body.model_extra:
            await watches.change(name, body.model_extra)
        if body.enabled is not None:
            await watches.switch(name, body.enabled)
        await watches.meanings.prepare()
        return watches.row(name)

    @router.delete("/{name}", status_code=204)
    async def remove(name: str) -> None:
        await watches.remove(name)

    return router
