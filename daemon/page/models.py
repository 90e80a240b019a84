"""Which model does what."""

from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from framelore.config.served import ModelRole
from framelore.daemon.service import Service
from framelore.models.served.router import ModelServers

BUILT_IN = ("detector", "image_text", "appearance", "vision", "speech", "voices", "sentences", "reader", "reasoner")


class RoleModel(BaseModel):
    role: ModelRole
    where: Literal["server", "this machine", "built in"]
    model: str | None = Field(description="Null for the built-in ones, and for a server that has not told it yet")
    up: bool = Field(description="Otherwise the built-in models stand in")
    kept_local: bool = Field(description="A server has the role, but one of the streams is `local`")


class ModelsInUse(BaseModel):
    roles: list[RoleModel]
    built_in: dict[str, str] = Field(description="By their keys in the settings")


def model_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")
    settings, served = service.resources.settings, service.resources.served

    def holder(role: ModelRole, streams: tuple[str, ...]) -> RoleModel:
        endpoint = served.endpoint(role, streams) if isinstance(served, ModelServers) else None
        if not endpoint:
            is_served = any(role in one.roles for one in settings.served.by_key().values())
            return RoleModel(role=role, where="built in", model=None, up=True, kept_local=is_served)
        name = _short(endpoint.chat.model) if endpoint.chat.model else None
        where: Literal["server", "this machine"] = "server" if endpoint.settings.url else "this machine"
        return RoleModel(role=role, where=where, model=name, up=endpoint.up, kept_local=False)

    @router.get("/models")
    async def models(stream: Annotated[list[str] | None, Query()] = None) -> ModelsInUse:
        """For a question about these streams, or about all."""
        window = await service.answerer.window(stream, None, None, None)
        return ModelsInUse(
            roles=[holder(role, window.streams) for role in get_args(ModelRole)],
            built_in={key: _short(getattr(settings.models, key)) for key in BUILT_IN},
        )

    return router


def _short(model: str) -> str:
    """A folder's place is no reader's business."""
    return model.replace("\\", "/").rstrip("/").rpartition("/")[2]
