"""Everything that the web page adds to the API."""

from fastapi import APIRouter

from framelore.daemon.page.activity import activity_routes
from framelore.daemon.page.entities import entity_routes
from framelore.daemon.page.files import file_routes
from framelore.daemon.page.firings import firing_routes
from framelore.daemon.page.upload_routes import upload_routes
from framelore.daemon.page.views import view_routes
from framelore.daemon.service import Service


def page_routes(service: Service) -> APIRouter:
    router = APIRouter()
    for routes in (view_routes, upload_routes, activity_routes, entity_routes):
        router.include_router(routes(service))
    router.include_router(firing_routes(service.resources))
    router.include_router(file_routes())
    return router
