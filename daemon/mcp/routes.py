"""Each tool calls the HTTP routes, so it has their checks, limits and errors."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import httpx
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult

from framelore.config.errors import FrameloreError
from framelore.daemon.http.client import Client
from framelore.daemon.mcp.results import Row, page_result

ClientFactory = Callable[[], AbstractAsyncContextManager[Client]]


class Routes:
    def __init__(self, get_client: ClientFactory) -> None:
        self._get_client = get_client

    async def _page(self, path: str, cursor: int, limit: int, **params: Any) -> CallToolResult:
        return page_result(await self._json("GET", path, params=given_of(cursor=cursor, limit=limit, **params)), cursor)

    async def _json(self, method: str, path: str, **options: Any) -> Row:
        return (await self._request(method, path, **options)).json()

    async def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            async with self._get_client() as client:
                return await client.request(method, path, **options)
        except FrameloreError as error:
            raise ToolError(str(error)) from None
        except httpx.InvalidURL:
            raise ToolError("The arguments are too long.") from None


def given_of(**fields: Any) -> Row:
    """Some assistants fill in every argument, with an empty value for those that they don't mean."""
    return {key: value for key, value in fields.items() if value not in (None, "", [])}
