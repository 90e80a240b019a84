"""The HTTP application."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from importlib.metadata import version
from typing import Any, Literal

from fastapi import FastAPI, HTTPException, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from starlette.exceptions import HTTPException as StarletteError
from starlette.requests import ClientDisconnect

from framelore.config.errors import Conflict, FrameloreError, InputError, NotFound
from framelore.daemon.core.origins import is_loopback
from framelore.daemon.core.parsing import BadMessage, Busy, read_message, to_question
from framelore.daemon.core.rate_limit import caller_of
from framelore.daemon.http.auth import Access, holds_key
from framelore.daemon.http.limits import RequestLimits
from framelore.daemon.http.openapi import body_of, complete, content_of, reference
from framelore.daemon.http.prefix import Prefixed
from framelore.daemon.http.routes.corrections import correction_routes
from framelore.daemon.http.routes.footage import footage_routes
from framelore.daemon.http.routes.forget import forget_routes
from framelore.daemon.http.routes.incidents import incident_routes
from framelore.daemon.http.routes.memory import memory_routes
from framelore.daemon.http.routes.modes import mode_routes
from framelore.daemon.http.routes.session import session_routes
from framelore.daemon.http.routes.states import state_routes
from framelore.daemon.http.routes.streams import stream_routes
from framelore.daemon.http.routes.tools import tool_routes
from framelore.daemon.http.routes.watches import watch_routes
from framelore.daemon.http.routes.whip import WhipCors, whip_routes
from framelore.daemon.http.scrape import render_metrics
from framelore.daemon.http.websocket import WebSocketSession
from framelore.daemon.maintenance import maintenance_warning
from framelore.daemon.replay.replay import Failure, reports
from framelore.daemon.service import Service
from framelore.daemon.uploads.folder import UploadFolder
from framelore.memory.store.disk_space import DiskFull
from framelore.query.types.messages import Answer

STATUSES = ((NotFound, 404), (Conflict, 409), (InputError, 400), (DiskFull, 507), (FrameloreError, 503))


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    warning: str | None = None
    """Questions are answered, but something needs attention."""


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        return document if "securitySchemes" in document["components"] else complete(document)


def build_app(service: Service, key: str) -> FastAPI:
    settings = service.resources.settings
    # The stock documentation pages load their scripts from other hosts.
    app = _Application(title="framelore", version=version("framelore"), docs_url=None, redoc_url=None)
    # A request passes these from the last to the first.
    app.add_middleware(Prefixed)
    app.add_middleware(RequestLimits, on_drop=service.metrics.dropped.labels("", "connections").inc)
    token, read_token = (one.get_secret_value() if one else None for one in (settings.token, settings.read_token))
    app.add_middleware(
        Access,
        token=token,
        read_token=read_token,
        key=key,
        loopback=is_loopback(settings.host),
        host_names=settings.host_names,
        data=settings.data,
    )
    if token:
        app.add_middleware(WhipCors)
    for routes in (memory_routes, tool_routes, forget_routes, stream_routes, watch_routes, state_routes):
        app.include_router(routes(service))
    app.include_router(mode_routes(service))
    app.include_router(correction_routes(service))
    app.include_router(incident_routes(service))
    app.include_router(whip_routes(service.webrtc, service.registry, settings))
    app.include_router(footage_routes(service))
    app.include_router(session_routes())
    for kind in (FrameloreError, StarletteError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _error_response)

    @app.get("/healthz")
    async def alive() -> Health:
        return Health()

    @app.get("/readyz", response_model_exclude_none=True)
    async def ready() -> Readiness:
        if service.readiness.not_ready:
            raise HTTPException(503, service.readiness.not_ready)
        return Readiness(warning=await maintenance_warning(service))

    @app.get("/metrics", response_class=Response, responses={200: content_of("text/plain")})
    async def metrics() -> Response:
        uploads = await asyncio.to_thread(UploadFolder(settings).sizes)
        return Response(await render_metrics(service, sum(uploads.values())), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.post(
        "/api/ask",
        openapi_extra=body_of("application/json", reference("Question")),
        responses={400: {"model": Answer, "description": "The question is malformed. `error` says how."}},
    )
    async def ask(request: Request, response: Response) -> Answer:
        try:
            return await service.questions.ask(
                to_question(read_message(await request.body())), caller=caller_of(request.scope)
            )
        except BadMessage as fault:
            response.status_code = 400
            if isinstance(fault, Busy):
                response.status_code = 429
                response.headers.update(fault.headers)
            return service.questions.refuse(fault)

    @app.post("/api/replay", include_in_schema=False)
    async def replay(body: dict[str, Any], request: Request) -> Response:
        if not holds_key(request.headers, key):
            raise HTTPException(403, "A replay reads this machine's files, so only `framelore replay --data` may ask.")
        return StreamingResponse(_lines(service, body), media_type="application/jsonl")

    @app.websocket("/ws")
    async def websocket(socket: WebSocket) -> None:
        await WebSocketSession(service, socket, caller_of(socket.scope)).run()

    return app


async def _lines(service: Service, request: dict[str, Any]) -> AsyncIterator[str]:
    try:
        async with aclosing(reports(service.replay_context(), request)) as own:
            async for report in own:
                yield json.dumps(report) + "\n"
    except FrameloreError as error:
        yield Failure(error=str(error)).model_dump_json() + "\n"


async def _error_response(_: Request, error: Exception) -> Response:
    if isinstance(error, StarletteError):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, Busy):
        return JSONResponse({"error": str(error)}, 429, error.headers)
    if isinstance(error, ClientDisconnect):
        return JSONResponse({"error": "The body was cut off."}, 400)
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, fault['loc'][1:])) or 'body'}: {fault['msg']}" for fault in error.errors()[:5])
        return JSONResponse({"error": "; ".join(fault.replace(": Value error, ", ": ", 1) for fault in faults)}, 400)
    return JSONResponse({"error": str(error)}, next(code for kind, code in STATUSES if isinstance(error, kind)))
