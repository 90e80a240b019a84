"""The route by which an open page learns that what it shows is out of date."""

import secrets

from fastapi import APIRouter
from pydantic import BaseModel, Field

from framelore.daemon.service import Service


class Changes(BaseModel):
    memory: str = Field(description="It differs whenever a record was stored or deleted, and after a restart")
    forgotten: int = Field(description="How often something was forgotten. When it differs, drop all copies")


def change_routes(service: Service) -> APIRouter:
    router, run = APIRouter(prefix="/api"), secrets.token_hex(4)

    @router.get("/changes")
    async def changes() -> Changes:
        return Changes(memory=f"{run}-{service.resources.store.changes}", forgotten=service.forgetter.ledger.finished)

    return router
