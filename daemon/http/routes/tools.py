"""The agent's tools, for programs and outside assistants."""

import asyncio
import math
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import PIL.Image
from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from framelore.config.errors import InputError, NotFound, describe_invalid
from framelore.daemon.core.paging import Page, Paged
from framelore.daemon.core.parsing import read_message
from framelore.daemon.core.rate_limit import caller_of
from framelore.daemon.http.openapi import body_of
from framelore.daemon.service import Service
from framelore.ingest.types.images import to_jpeg
from framelore.models.skills import Image
from framelore.query.tools.calls import Arguments, Instant, Item, Time, ToolResult
from framelore.query.tools.catalogue import TOOLS, Tool
from framelore.query.tools.evidence import to_evidence
from framelore.query.tools.frames import draw_sheet
from framelore.query.types.context import Scope
from framelore.query.types.messages import Evidence, Gap

MAX_PICTURES = 16
"""More frames than this share sheets."""
MAX_SIDE = 1280
"""Pixels. Models scale a larger picture down anyway."""
MAX_GAPS = 50
CALLS_AT_ONCE = 4
"""Each may hold 64 decoded frames. Further calls wait."""


class AsOf(Arguments):
    """What a call's scope is made from."""

    model_config = ConfigDict(extra="ignore")

    at: Time | None = None
    """Nothing later than this is known."""


class ToolAbout(BaseModel):
    name: str
    description: str
    arguments: dict[str, Any] = Field(description="The JSON schema of its body")


class ToolItem(Evidence, extra="allow"):
    """The facts that hold of it stand beside these."""

    id: str
    tile: int | None = Field(None, description="Its number in `pictures`")


class ToolPicture(BaseModel):
    tiles: list[int] = Field(description="The items that it shows. With several, each is under its #number.")
    jpeg: str = Field(description="In Base64")


class ToolReply(Page[ToolItem]):
    total: int | None = Field(description="Of items on all pages, where they can be counted")
    summary: dict[str, Any]
    gaps: list[Gap] = Field(description="What was not watched of the window")
    pictures: list[ToolPicture]


def tool_routes(service: Service) -> APIRouter:
    router, turn = APIRouter(prefix="/api/tools"), asyncio.Semaphore(CALLS_AT_ONCE)
    listed = [ToolAbout(name=name, description=tool.description, arguments=_body(tool)) for name, tool in TOOLS.items()]

    @router.get("")
    async def tools(page: Paged) -> Page[ToolAbout]:
        return page.of(listed)

    def route_of(tool: Tool) -> Callable[[Request], Awaitable[ToolReply]]:
        async def call(request: Request) -> ToolReply:
            service.questions.check_rate(caller_of(request.scope))
            given = read_message(await request.body() or "{}")
            try:
                asked = AsOf.model_validate({key: value for key, value in given.items() if value not in (None, "", [])})
            except ValidationError as error:
                raise InputError(describe_invalid(error)) from None
            given.pop("at", None)
            async with turn:
                scope = await service.answerer.scope(asked.at, asked.streams)
                return await _reply(scope, await tool.call(scope, given))

        return call

    for about in listed:
        router.post(
            f"/{about.name}",
            name=about.name,
            description=about.description,
            openapi_extra=body_of("application/json", about.arguments),
        )(route_of(TOOLS[about.name]))

    @router.post("/{name}", include_in_schema=False)
    async def unknown(name: str) -> None:
        raise NotFound(f"There is no tool named {name[:80]!r}. The tools are: {', '.join(TOOLS)}.")

    return router


def _body(tool: Tool) -> dict[str, Any]:
    at: Any = (Time | None, AsOf.model_fields["at"])
    return create_model(tool.arguments.__name__, __base__=tool.arguments, at=at).model_json_schema()


async def _reply(scope: Scope, result: ToolResult) -> ToolReply:
    tiles = {number: item.image for number, item in enumerate(result.items, 1) if item.image is not None}
    longest = sorted(result.unwatched, key=lambda gap: gap.start - gap.end)[:MAX_GAPS]
    return ToolReply(
        items=[_item(scope, item, n if n in tiles else None) for n, item in enumerate(result.items, 1)],
        next=result.next,
        total=result.total,
        summary=_plain(scope, result.summary),
        gaps=[
            Gap(stream=gap.stream, sense=gap.sense, start=_utc(gap.start), end=_utc(gap.end), reason=str(gap.gap))
            for gap in sorted(longest, key=lambda gap: gap.start)
        ],
        pictures=await asyncio.to_thread(_pictures, list(tiles.items()), result.per_picture),
    )


def _item(scope: Scope, item: Item, tile: int | None) -> ToolItem:
    facts = {key: fact for key, fact in item.facts.items() if fact or (fact == 0 and fact is not False)}
    evidence = to_evidence(item.citation, scope.extents, scope.resources)
    return ToolItem(**_plain(scope, facts) | evidence.model_dump() | {"id": item.id, "tile": tile})


def _plain(scope: Scope, value: Any) -> Any:
    if isinstance(value, Instant):
        origin = scope.extents[value.stream].start if value.stream in scope.extents else value.time
        return {"stream": value.stream, "time": _utc(value.time), "offset": round(value.time - origin, 3)}
    if isinstance(value, Mapping):
        return {key: _plain(scope, one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(scope, one) for one in value]
    return value.item() if isinstance(value, np.generic) else value


def _pictures(tiles: Sequence[tuple[int, Image]], per_picture: int) -> list[ToolPicture]:
    size, pictures = max(per_picture, math.ceil(len(tiles) / MAX_PICTURES)), []
    for own in (tiles[first : first + size] for first in range(0, len(tiles), size)):
        image = draw_sheet([(f"#{n}", one) for n, one in own], MAX_SIDE) if own[1:] else _reduced(own[0][1])
        pictures.append(ToolPicture(tiles=[n for n, _ in own], jpeg=b64encode(to_jpeg(image)).decode()))
    return pictures


def _reduced(image: Image) -> Image:
    picture = PIL.Image.fromarray(image)
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    return np.asarray(picture)


def _utc(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)
