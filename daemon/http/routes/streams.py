"""Routes that list, add, change, pause and remove streams."""

from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime
from typing import Any, Literal, Self

from fastapi import APIRouter
from pydantic import BaseModel, Field, model_validator

from framelore.config.errors import NotFound
from framelore.config.names import MAX_TITLE_CHARACTERS
from framelore.config.streams import Line, Polygon
from framelore.daemon.core.events import StreamState
from framelore.daemon.core.paging import Page, Paged
from framelore.daemon.core.stream_names import host_of
from framelore.daemon.service import Service
from framelore.daemon.streams.load_shedding import SheddableWork
from framelore.memory.retention.grace import Deletion
from framelore.memory.types.window import Extent


class _Stored(BaseModel, extra="allow"):
    @model_validator(mode="after")
    def _check_text(self) -> Self:
        try:
            self.model_dump_json()
        except ValueError:
            # JSON can spell half a character, as \ud800, and no file can hold that.
            raise ValueError("it has text that is not valid Unicode") from None
        return self


class NewStream(_Stored):
    """Any other key of a stream's settings may stand beside these."""

    name: str | None = Field(None, description="With spaces or in another script, it is taken as the title")
    url: str


class StreamChange(_Stored):
    """Any key of a stream's settings may stand beside these."""

    paused: bool | None = None
    before: dict[Literal["zones", "lines", "masks"], Any] | None = Field(
        None, description="As they were last read. If one has changed since, nothing is changed, and the reply is 409"
    )
    kept: bool | None = Field(None, description="Nothing of it is deleted for its age")


class Unfinished(BaseModel):
    seconds: float = Field(description="Of recording that lie after the stream's `end`")
    fault: str | None = Field(description="The damage in a file, where that is why")


class StreamRow(BaseModel):
    name: str
    title: str = Field(description="What to show for it: its title, or else its name")
    state: StreamState
    error: str | None = Field(description="Why it is down")
    shedding: list[SheddableWork] = Field(description="What is put off or lost, because the streams lag")
    backfill_seconds: float = Field(description="Shed time that is yet to be gone over from its clips")
    live: bool
    dated: bool = Field(description="It is a recording whose times are told by the clock")
    timezone: str = Field(description="The daemon's, in which its answers tell the time")
    added: bool = Field(description="It was added through the API, which can therefore change and remove it")
    zones: dict[str, Polygon]
    lines: dict[str, Line]
    masks: tuple[Polygon, ...]
    fixed: list[str] = Field(description="The keys that the settings define")
    start: datetime | None
    end: datetime | None
    unfinished: Unfinished | None = Field(description="A recording of it was not watched to its end, or not yet")
    kept: bool = Field(description="Nothing of it is deleted for its age")
    deletions: list[Deletion] = Field(description="The deletions by age that wait")


def stream_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/streams")
    registry, store = service.registry, service.resources.store

    async def unfinished(name: str, extent: Extent | None) -> Unfinished | None:
        if not (extent and (left := (await store.unfinished()).get(name))):
            return None
        seconds = sum(max(0, one.end - max(one.start, extent.end)) for one in left)
        return Unfinished(seconds=round(seconds, 3), fault=next((one.fault for one in left if one.fault), None))

    async def row(name: str, extent: Extent | None) -> StreamRow:
        running, settings = service.live.get(name), service.resources.settings.stream(name)
        return StreamRow(
            name=name,
            title=service.resources.settings.title(name),
            timezone=str(service.resources.settings.timezone),
            state="paused" if registry.is_paused(name) else running.state if running else "ended",
            error=running.error if running else None,
            shedding=running.shedding() if running else [],
            backfill_seconds=round(running.backfill.seconds_left(), 1) if running else 0,
            live=bool(running or registry.is_added(name) or (extent and extent.live)),
            dated=bool(extent and extent.dated),
            added=registry.is_added(name),
            zones=settings.zones,
            lines=settings.lines,
            masks=settings.masks,
            fixed=sorted(registry.defined_keys(name)),
            start=datetime.fromtimestamp(extent.start, UTC) if extent else None,
            end=datetime.fromtimestamp(extent.end, UTC) if extent else None,
            unfinished=await unfinished(name, extent),
            kept=name in service.grace.kept,
            deletions=service.grace.waiting(name),
        )

    def rezoning(body: _Stored) -> AbstractAsyncContextManager[None]:
        return service.watches.rezoning() if "zones" in (body.model_extra or {}) else nullcontext()

    async def found(text: str) -> str:
        return service.resources.settings.find_stream(text, (await registry.naming()).taken) or text

    @router.get("")
    async def streams(paging: Paged) -> Page[StreamRow]:
        names, extents = sorted((await registry.naming()).taken), await store.extents()
        return paging.of([await row(name, extents.get(name)) for name in names])

    @router.post("", status_code=201)
    async def add(body: NewStream) -> StreamRow:
        """Without a name, it gets one from its title, and without either it is called after its host."""
        fields, given = body.model_dump(exclude={"name"}), body.name
        if given is None and (given := fields.pop("title", None)) is None:
            given = (await registry.naming()).free_title(host_of(body.url)[:MAX_TITLE_CHARACTERS] or "Stream", "")
        async with rezoning(body):
            name = await registry.add(given, fields, is_title=body.name is None)
        service.watches.meanings.reconsider()
        return await row(name, (await store.extents()).get(name))

    @router.patch("/{name}")
    async def change(name: str, body: StreamChange) -> StreamRow:
        name = await found(name)
        extent = (await store.extents()).get(name)
        if body.model_extra:
            async with rezoning(body):
                await registry.change(
                    name, body.model_extra, {str(key): one for key, one in (body.before or {}).items()}
                )
            service.watches.meanings.reconsider()
        if body.kept is not None:
            if not (
                extent or name in {*registry.names(), *service.resources.footage.segment_indexes(), *service.grace.kept}
            ):
                raise NotFound(f"There is no stream named {name[:80]!r}.")
            await service.grace.keep(name, body.kept)
        if body.paused is not None or not (body.model_extra or body.kept is not None):
            await registry.pause(name, registry.is_paused(name) if body.paused is None else body.paused)
        return await row(name, extent)

    @router.delete("/{name}", status_code=204)
    async def remove(name: str) -> None:
        """Its memory stays."""
        await registry.remove(await found(name))
        service.watches.meanings.reconsider()

    return router
