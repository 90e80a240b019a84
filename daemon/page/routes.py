"""Everything that the web page adds to the API."""

from fastapi import APIRouter

from framelore.daemon.service import Service


def page_routes(service: Service) -> APIRouter:
    return APIRouter()
