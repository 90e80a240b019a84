"""Routes that show and set the mode, and keep the user's own modes."""

from datetime import UTC, datetime

from fastapi import APIRouter
from pydantic import BaseModel

from framelore.config.modes import ModeName, ModeSettings, mode_key
from framelore.daemon.core.paging import Page, Paged
from framelore.daemon.service import Service
from framelore.daemon.watches.modes import ModeRow
from framelore.query.types.modes import ModeChange


class ModeChoice(BaseModel, extra="forbid"):
    mode: str


class NewMode(ModeSettings):
    name: ModeName


class PastMode(BaseModel):
    mode: str | None
    """Null while none is set. Every watch may then fire."""
    since: datetime | None


class CurrentMode(PastMode):
    modes: list[ModeRow]


def mode_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")
    modes, watches = service.modes, service.watches

    @router.get("/mode")
    async def current_mode() -> CurrentMode:
        now = modes.history.current
        return CurrentMode(mode=now.mode, since=_past(now).since if now.mode else None, modes=modes.rows())

    @router.put("/mode")
    async def set_mode(body: ModeChoice) -> CurrentMode:
        await modes.set(body.mode)
        return await current_mode()

    @router.get("/mode/history")
    async def mode_history(paging: Paged) -> Page[PastMode]:
        """The newest first."""
        page = paging.of(list(reversed(modes.history.changes)))
        return Page(items=list(map(_past, page.items)), next=page.next)

    @router.post("/modes", status_code=201)
    async def add_mode(body: NewMode) -> CurrentMode:
        await modes.add(body.name, ModeSettings(like=body.like))
        watches.meanings.reconsider()
        return await current_mode()

    @router.delete("/modes/{name}", status_code=204)
    async def remove_mode(name: str) -> None:
        await watches.meanings.prepare()
        await modes.remove(name, watches.naming(mode_key(name)))

    return router


def _past(change: ModeChange) -> PastMode:
    return PastMode(mode=change.mode, since=datetime.fromtimestamp(change.time, UTC))
