"""Routes that take, list and remove uploaded recordings."""

import asyncio

from fastapi import APIRouter, BackgroundTasks, HTTPException, Request
from starlette.requests import ClientDisconnect

from framelore.config.errors import InputError
from framelore.daemon.core.paging import Page, Paged
from framelore.daemon.service import Service
from framelore.daemon.uploads.folder import NoRoom
from framelore.daemon.uploads.uploads import Upload, Uploads

FILE_BODY = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


class UploadList(Page[Upload]):
    room: int
    """Bytes that one more upload may have. A browser hears of a refusal only when it has sent all."""


def upload_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/uploads")
    uploads = Uploads(service.replay_context(), service.registry, service.readiness)

    @router.get("")
    async def listed(paging: Paged) -> UploadList:
        page = paging.of(list((await uploads.rows()).values()))
        return UploadList(items=page.items, next=page.next, room=await asyncio.to_thread(uploads.folder.room))

    @router.put("/{name}", status_code=202, openapi_extra={"requestBody": FILE_BODY})
    async def upload(
        name: str, request: Request, afterwards: BackgroundTasks, title: str | None = None, hold: bool = False
    ) -> Upload:
        """The body is a recording. It is replayed into a new stream after the reply or, with `hold`, when asked to."""
        try:
            size = int(request.headers.get("content-length", 0))
            received = await uploads.receive(name, size, request.stream(), title, hold)
        except NoRoom as error:
            raise HTTPException(413, str(error)) from None
        except ClientDisconnect:
            raise InputError("The upload was cut off.") from None
        if not hold:
            afterwards.add_task(uploads.replay, received)
        return received

    @router.post("/{name}/replay", status_code=202)
    async def go_on(name: str, afterwards: BackgroundTasks, again: bool = False) -> Upload:
        """Begin one that is held, or finish one that was stopped. With `again`, what it stored is deleted first."""
        waiting = await (uploads.restart(name, service.forgetter.clear) if again else uploads.resume(name))
        afterwards.add_task(uploads.replay, waiting)
        return waiting

    @router.delete("/{name}", status_code=204)
    async def remove(name: str) -> None:
        """Stop its replay and delete the file. What is remembered of it stays."""
        await uploads.remove(name)

    return router
