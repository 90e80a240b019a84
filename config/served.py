"""Model servers."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, HttpUrl, JsonValue, model_validator

from framelore.config.base import Key, Section
from framelore.config.names import Name

ModelRole = Literal["caption", "memory", "plan", "answer"]


def _check_url(url: HttpUrl) -> HttpUrl:
    if url.username or url.password:
        raise ValueError("give the key as api_key, not in the URL")
    return url


class EndpointSettings(Section):
    url: Annotated[HttpUrl, AfterValidator(_check_url)] | None = None
    """An OpenAI-compatible server. With no path, /v1 is meant."""
    transformers: str | None = None
    """In place of `url`: a hub name or a folder, to run in process."""
    model: str | None = None
    """None is the only one that the server lists."""
    api_key: Key | None = None
    roles: frozenset[ModelRole] = Field(frozenset(get_args(ModelRole)), min_length=1)
    context_tokens: int = Field(8192, ge=512)
    images: int = Field(8, ge=0)
    """In one prompt."""
    image_side: int = Field(512, ge=32, le=4096)
    """Pixels on the longer side of an image as it is sent."""
    image_tokens: int = Field(300, ge=1)
    """What one such image takes of the context."""
    omit: frozenset[Literal["max_tokens", "temperature", "response_format"]] = frozenset()
    extra: dict[str, JsonValue] = {}
    timeout_seconds: float = Field(120, gt=0)
    retries: int = Field(2, ge=0, le=10)
    parallel: int = Field(4, ge=1)

    @model_validator(mode="after")
    def _check_endpoint(self) -> Self:
        if self.url and self.transformers:
            raise ValueError("give url or transformers, not both")
        if not self.images and "caption" in self.roles:
            raise ValueError("with images = 0, give roles without caption")
        if taken := self.extra.keys() & {"messages", "stream"}:
            raise ValueError(f"extra can't set {min(taken)}")
        return self


class ServedSettings(EndpointSettings):
    """The table is itself an endpoint, which takes the roles that no named one has."""

    endpoints: dict[Name, EndpointSettings] = {}
    daily_tokens: int | None = Field(None, ge=1)
    question_share: float = Field(0.25, ge=0, le=1)
    """The part of `daily_tokens` that captions and memory may not use."""
    fallback: bool = True
    """Whether a served step that fails falls back to an embedded one. Otherwise the failure is an error."""

    @model_validator(mode="after")
    def _check_endpoints(self) -> Self:
        own = [key for key, field in EndpointSettings.model_fields.items() if getattr(self, key) != field.default]
        if own and not (self.url or self.transformers):
            raise ValueError(f"{own[0]} needs url or transformers in the same table")
        holders: dict[ModelRole, str] = {}
        for name, endpoint in self.endpoints.items():
            if not (endpoint.url or endpoint.transformers):
                raise ValueError(f"endpoints.{name} needs url or transformers")
            for role in sorted(endpoint.roles):
                if holders.setdefault(role, name) != name:
                    raise ValueError(f"endpoints {holders[role]} and {name} both have the role {role}")
        return self

    def by_key(self) -> dict[str, EndpointSettings]:
        """Each endpoint under its key in the settings file. The first that has a role takes it."""
        named = {f"served.endpoints.{name}": endpoint for name, endpoint in self.endpoints.items()}
        return named | ({"served": self} if self.url or self.transformers else {})
