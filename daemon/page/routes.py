"""The page's own files, and everything that it adds to the API."""

import hashlib
from pathlib import Path

from fastapi import APIRouter, Request, Response

from framelore.config.errors import NotFound
from framelore.daemon.alerts.history import firing_routes
from framelore.daemon.http.routes.uploads import upload_routes
from framelore.daemon.page.changes import change_routes
from framelore.daemon.page.entities import entity_routes
from framelore.daemon.page.histogram import histogram_routes
from framelore.daemon.page.live_view import view_routes
from framelore.daemon.page.models import model_routes
from framelore.daemon.service import Service

FOLDER = Path(__file__).with_name("static")
# The system's own table is wrong on some machines, and a browser runs no module of another type.
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
POLICY = (
    "default-src 'self'; img-src 'self' data:; media-src blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
"""The last rule makes the browser refuse any text that is assigned as markup."""
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def file_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    # Neither is async, so the disk is read in a thread.
    @router.api_route("/", methods=["GET", "HEAD"])
    def page(request: Request) -> Response:
        return _file("index.html", request)

    @router.api_route("/static/{name:path}", methods=["GET", "HEAD"])
    def part(name: str, request: Request) -> Response:
        return _file(name, request)

    return router


def _file(name: str, request: Request) -> Response:
    # The name is only ever compared, so it can't lead out of the folder.
    path = next((path for path in FOLDER.rglob("*.*") if path.relative_to(FOLDER).as_posix() == name), None)
    if path is None:
        raise NotFound("The page has no such file.")
    content = path.read_bytes()
    # A wheel's files all bear one date, whatever the release.
    headers = HEADERS | {"ETag": f'"{hashlib.sha256(content).hexdigest()[:20]}"'}
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(None, 304, headers)
    return Response(content, 200, headers, TYPES.get(path.suffix, "text/plain"))


def page_routes(service: Service) -> APIRouter:
    router = APIRouter()
    for routes in (view_routes, upload_routes, histogram_routes, entity_routes, model_routes, change_routes):
        router.include_router(routes(service))
    router.include_router(firing_routes(service.resources))
    router.include_router(file_routes())
    return router
