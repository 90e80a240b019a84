"""The HTTP application."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException as StarletteError
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from framelore.config.errors import Conflict, FrameloreError, InputError, NotFound
from framelore.daemon.access import Access, holds_key, is_loopback
from framelore.daemon.footage_routes import footage_routes
from framelore.daemon.memory_routes import memory_routes
from framelore.daemon.page.routes import page_routes
from framelore.daemon.questions import BadMessage, read_message, to_question
from framelore.daemon.replay import Failure, reports
from framelore.daemon.scrape import render_metrics
from framelore.daemon.service import Service
from framelore.daemon.state_routes import state_routes
from framelore.daemon.stream_routes import stream_routes
from framelore.daemon.watch_routes import watch_routes
from framelore.daemon.websocket import Conversation
from framelore.daemon.whip import WhipCors, whip_routes
from framelore.query.messages import Answer, Question

# The largest body is an example picture for search.
MAX_BODY_BYTES = 20 * 1024 * 1024
STATUSES = ((NotFound, 404), (Conflict, 409), (InputError, 400), (FrameloreError, 503))


def build_app(service: Service, key: str) -> FastAPI:
    settings = service.resources.settings
    # The stock documentation pages load their scripts from other hosts.
    app = FastAPI(title="framelore", version=version("framelore"), docs_url=None, redoc_url=None)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    token = settings.token.get_secret_value() if settings.token else None
    app.add_middleware(Access, token=token, key=key, loopback=is_loopback(settings.host), data=settings.data)
    if token:
        app.add_middleware(WhipCors)
    for routes in (memory_routes, stream_routes, watch_routes, state_routes, whip_routes, page_routes):
        app.include_router(routes(service))
    app.include_router(footage_routes(service.resources))
    for kind in (FrameloreError, StarletteError, RequestValidationError):
        app.add_exception_handler(kind, _error_response)

    @app.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    async def ready() -> dict[str, str]:
        if service.not_ready:
            raise HTTPException(503, service.not_ready)
        return {"status": "ok"}

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(await render_metrics(service), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.post("/api/ask", openapi_extra=_json_body(Question.model_json_schema()))
    async def ask(request: Request, response: Response) -> Answer:
        try:
            return await service.ask(to_question(read_message(await request.body())))
        except BadMessage as fault:
            response.status_code = 400
            return service.refuse(fault)

    @app.post("/api/replay", include_in_schema=False)
    async def replay(body: dict[str, Any], request: Request) -> Response:
        if not holds_key(request.headers, key):
            raise HTTPException(403, "A replay reads this machine's files, so only `framelore replay --data` may ask.")
        return StreamingResponse(_lines(service, body), media_type="application/jsonl")

    @app.websocket("/ws")
    async def websocket(socket: WebSocket) -> None:
        await Conversation(service, socket).run()

    return app


async def _lines(service: Service, request: dict[str, Any]) -> AsyncIterator[str]:
    try:
        async with aclosing(reports(service, request)) as own:
            async for report in own:
                yield json.dumps(report) + "\n"
    except FrameloreError as error:
        yield Failure(error=str(error)).model_dump_json() + "\n"


def _json_body(schema: dict[str, object]) -> dict[str, object]:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


async def _error_response(_: Request, error: Exception) -> Response:
    if isinstance(error, StarletteError):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, fault['loc'][1:])) or 'body'}: {fault['msg']}" for fault in error.errors()[:5])
        return JSONResponse({"error": "; ".join(faults)}, 400)
    return JSONResponse({"error": str(error)}, next(code for kind, code in STATUSES if isinstance(error, kind)))
