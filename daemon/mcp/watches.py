"""The tools that keep watches."""

from typing import Annotated

from mcp.types import CallToolResult
from pydantic import Field

from framelore.daemon.mcp.results import MAX_INNER_ITEMS, result
from framelore.daemon.mcp.routes import Routes, given_of
from framelore.daemon.mcp.signatures import CursorArgument, LimitArgument, NameArgument, Streams, TimeArgument

When = Annotated[str | None, Field(description='In plain words: "a person is in the driveway for over 2 minutes"')]
Exact = Annotated[str | None, Field(description='Words said or shown on screen; takes "phrases", OR and NOT')]
HoursArgument = Annotated[str | None, Field(description='When it may fire, such as "22:00-06:00"')]


class WatchTools(Routes):
    """The docstrings are what an assistant reads."""

    async def watches(self, limit: LimitArgument = 50, cursor: CursorArgument = 0) -> CallToolResult:
        """List the watches, which send an alert when something happens. `active` names where one is firing now."""
        return await self._page("/api/watches", cursor, limit)

    async def try_watch(
        self,
        when: When = None,
        exact: Exact = None,
        name: Annotated[str | None, Field(description="Of a watch that exists")] = None,
        streams: Streams = None,
        hours: HoursArgument = None,
        cooldown_seconds: float | None = None,
        since: TimeArgument = None,
        until: TimeArgument = None,
    ) -> CallToolResult:
        """Show how a watch is understood, how often it would have fired in the stored past, and the last times.
        Give one of `when`, `exact` and `name`. Nothing is added."""
        fields = given_of(when=when, exact=exact, name=name, streams=streams, hours=hours, since=since, until=until)
        tried = await self._json("POST", "/api/watches/test", json=fields | given_of(cooldown_seconds=cooldown_seconds))
        fired = [alert | {"evidence": alert["evidence"][:1]} for alert in tried["items"] if alert["phase"] == "start"]
        return result({"understood": tried["understood"], "total": tried["total"], "last": fired[-MAX_INNER_ITEMS:]})

    async def add_watch(
        self,
        name: NameArgument,
        when: When = None,
        exact: Exact = None,
        ask: Annotated[str | None, Field(description="A question to answer at the times of `schedule`")] = None,
        schedule: Annotated[str | None, Field(description='Such as "mon-fri 08:00"')] = None,
        streams: Streams = None,
        hours: HoursArgument = None,
        cooldown_seconds: float | None = None,
        updates: Annotated[bool | None, Field(description="Also send each alert's later descriptions")] = None,
    ) -> CallToolResult:
        """Add a watch. Give one of `when`, `exact` and `ask`, and check `understood` in the result.
        Its alerts go where the owner has set them to go, not to this conversation."""
        fields = given_of(name=name, when=when, exact=exact, ask=ask, schedule=schedule, streams=streams, hours=hours)
        fields |= given_of(cooldown_seconds=cooldown_seconds, updates=updates)
        return result(await self._json("POST", "/api/watches", json=fields))

    async def switch_watch(self, name: NameArgument, enabled: bool) -> CallToolResult:
        """Switch a watch on or off."""
        return result(await self._json("PATCH", f"/api/watches/{name}", json={"enabled": enabled}))

    async def remove_watch(self, name: NameArgument) -> CallToolResult:
        """Remove a watch. One from the settings file can only be switched off."""
        await self._request("DELETE", f"/api/watches/{name}")
        return result({"name": name, "removed": True})
