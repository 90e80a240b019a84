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
    async def upload(name: str, request: Request, afterwards: BackgroundTasks) -> Upload:
        """The body is a recording. It is replayed into a new stream of that name, after the reply."""
        try:
            received = await uploads.receive(name, int(request.headers.get("content-length", 0)), request.stream())
        except NoRoom as error:
            raise HTTPException(413, str(error)) from None
        except ClientDisconnect:
            raise InputError("The upload was cut off.") from None
        afterwards.add_task(uploads.replay, received)
        return received

    @router.post("/{name}/replay", status_code=202)
    async def go_on(name: str, afterwards: BackgroundTasks) -> Upload:
        """Finish a replay that was stopped by a restart, or failed."""
        waiting = await uploads.resume(name)
        afterwards.add_task(uploads.replay, waiting)
        return waiting

    @router.delete("/{name}", status_code=204)
    async def remove(name: str) -> None:
        """Stop its replay and delete the file. What is remembered of it stays."""
        await uploads.remove(name)

    return router
