"""The arguments that tools share, and those that one takes over from the agent's tools that it stands for."""

from collections.abc import Awaitable, Callable, Iterable
from inspect import Parameter, signature
from typing import Annotated, Any

from mcp.types import CallToolResult
from pydantic import Field, SkipValidation, WithJsonSchema

from framelore.query.tools.catalogue import TOOLS

Function = Callable[..., Awaitable[CallToolResult]]

TIME = "RFC 3339 or, for a recording, seconds from its start"
TimeArgument = Annotated[str | float | None, Field(description=TIME)]
AsOf = Annotated[str | float | None, Field(description=f"Know nothing later than this: {TIME}")]
Streams = Annotated[list[str] | None, Field(description="Names of streams. Without them, all.")]
LimitArgument = Annotated[int, Field(ge=1, le=100)]
CursorArgument = Annotated[int, Field(ge=0, description="The `next` of the page before")]
NameArgument = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


def with_arguments_of(function: Function, tools: Iterable[str]) -> Function:
    """The function's `**more` gets those that it does not name itself, and that a call really gives."""
    own = {name: one for name, one in signature(function).parameters.items() if one.kind is not one.VAR_KEYWORD}
    added: dict[str, Parameter] = {}
    for model in (TOOLS[tool].arguments for tool in tools):
        for name, schema in model.model_json_schema()["properties"].items():
            shown = WithJsonSchema({key: one for key, one in schema.items() if key not in ("title", "for_programs")})
            # The route checks them, so a mistake gets the same words as over HTTP.
            parts: Any = model.model_fields[name].annotation, SkipValidation, shown, Field(default_factory=list)
            if name not in own:
                added[name] = Parameter(name, Parameter.KEYWORD_ONLY, annotation=Annotated[parts])

    async def extended(**given: Any) -> CallToolResult:
        # Some assistants fill in every argument, with an empty value for those that they don't mean.
        meant = {key: one for key, one in given.items() if key in own or not (one is False or one in (None, "", []))}
        return await function(**meant)

    extended.__name__, extended.__doc__ = function.__name__, function.__doc__
    extended.__signature__ = signature(function).replace(parameters=[*own.values(), *added.values()])  # type: ignore[attr-defined]
    return extended
