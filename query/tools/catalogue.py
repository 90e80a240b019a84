"""The tools by name. The agent, HTTP and MCP all call them through here."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from inspect import cleandoc
from typing import Any

from pydantic import ValidationError

from framelore.config.errors import InputError, describe_invalid
from framelore.ingest.types.media import Sense
from framelore.query.tools import frames, records, search, tracks
from framelore.query.tools.calls import Arguments, Paged, ToolResult, narrowed
from framelore.query.tools.coverage import unwatched
from framelore.query.types.context import Scope


@dataclass(frozen=True)
class Tool:
    arguments: type[Arguments]
    run: Callable[[Any, Any], Awaitable[ToolResult]]
    """Takes a scope that is narrowed to the arguments' window, and the arguments."""
    sense: Sense | None = None
    """Whose gaps bear on its result. None is both."""

    @property
    def description(self) -> str:
        return " ".join(cleandoc(self.arguments.__doc__ or "").split())

    async def call(self, scope: Scope, given: Mapping[str, Any]) -> ToolResult:
        """Raises InputError, in words that let a model mend its call."""
        try:
            # Some models fill in every argument, with an empty value for those that they don't mean.
            asked = self.arguments.model_validate({k: v for k, v in given.items() if v not in (None, "", [])})
        except ValidationError as error:
            raise InputError(describe_invalid(error)) from None
        scope = narrowed(scope, asked)
        if not scope.window.streams:
            # To the store, no streams are all of them.
            return ToolResult(total=0)
        result = await self.run(scope, asked)
        if isinstance(asked, Paged) and (result.total or 0) > asked.cursor + asked.limit:
            result = replace(result, next=asked.cursor + asked.limit)
        spans = await scope.store.spans()
        if self.sense and (without := [name for name in scope.window.streams if (name, self.sense) not in spans]):
            result = replace(result, summary=result.summary | {f"streams_with_no_{self.sense}": without})
        return replace(result, unwatched=await unwatched(scope, self.sense))


TOOLS = {
    "tracks": Tool(tracks.Tracks, tracks.tracks, "sight"),
    "activity": Tool(records.Activities, records.activity, "sight"),
    "frames": Tool(frames.Frames, frames.frames, "sight"),
    "search": Tool(search.Search, search.search),
    "transcript": Tool(records.Transcript, records.transcript, "hearing"),
    "mentions": Tool(records.Mentions, records.mentions, "hearing"),
    "episodes": Tool(search.Episodes, search.episodes),
    "graph": Tool(search.Neighbours, search.graph),
    "states": Tool(records.States, records.states, "sight"),
    "alerts": Tool(records.Alerts, records.alerts),
    "coverage": Tool(records.Watched, records.coverage),
}
