"""Routes that teach the states of a zone."""

from fastapi import APIRouter

from framelore.daemon.service import Service


def state_routes(service: Service) -> APIRouter:
    return APIRouter(prefix="/api")
