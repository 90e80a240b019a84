"""A client of the HTTP API, for commands and MCP tools."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import httpx

from framelore.config.errors import FrameloreError, InputError
from framelore.daemon.core.address import KEY_HEADER, Address

if TYPE_CHECKING:
    from framelore.daemon.service import Service


class Client:
    def __init__(self, http: httpx.AsyncClient, service: "Service | None" = None) -> None:
        self._http = http
        self._service = service

    @property
    def holds_folder(self) -> bool:
        return self._service is not None

    def speaks_to(self, daemon: Address | None) -> bool:
        return daemon is not None and self._http.headers.get(KEY_HEADER) == daemon.key

    async def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._reaching():
            return _checked(await self._http.request(method, path, **options))

    async def rows(
        self, method: str, path: str, params: dict[str, Any], most: int | None, **options: Any
    ) -> AsyncIterator[dict[str, Any]]:
        """The items of a list, page after page."""
        cursor: int | None = 0
        given = {key: value for key, value in params.items() if value is not None}
        while cursor is not None and (most is None or cursor < most):
            paging = {"cursor": cursor, "limit": min(1000, most - cursor if most else 1000)}
            page = (await self.request(method, path, params=given | paging, **options)).json()
            for item in page["items"]:
                yield item
            cursor = page["next"]

    async def replay(self, request: dict[str, Any]) -> AsyncGenerator[dict[str, Any]]:
        """Progress, notices, failures and answers, as they come."""
        if self._service:
            # httpx's in-process transport would hold all of them back until the end.
            from framelore.daemon.replay.replay import reports

            async with aclosing(reports(self._service.replay_context(), request)) as own:
                async for report in own:
                    yield report
            return
        with self._reaching():
            # httpx would write UTF-8, which not every file's name is.
            body, headers = json.dumps(request), {"Content-Type": "application/json"}
            async with self._http.stream("POST", "/api/replay", content=body, headers=headers) as response:
                if response.is_error:
                    await response.aread()
                    _checked(response)
                async for line in response.aiter_lines():
                    yield json.loads(line)

    async def archive(self, wanted: dict[str, Any], example: bytes | None) -> AsyncGenerator[bytes]:
        """A ZIP file of footage, as it comes. It may be far larger than the machine's memory."""
        if self._service:
            from framelore.daemon.archives.selection import to_request
            from framelore.ingest.types.images import from_jpeg

            archives, image = self._service.archives, None if example is None else from_jpeg(example)
            async with aclosing(archives.content(await archives.plan(to_request(wanted), image))) as chunks:
                async for chunk in chunks:
                    yield chunk
            return
        # The caller finds out that it was cut off.
        with self._reaching(), suppress(httpx.RemoteProtocolError):
            method = "GET" if example is None else "POST"
            async with self._http.stream(method, "/api/archive", params=wanted, content=example) as response:
                if response.is_error:
                    await response.aread()
                    _checked(response)
                async for chunk in response.aiter_bytes():
                    yield chunk

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            where = self._http.base_url.netloc.decode()
            raise FrameloreError(
                f"No answer from {where}: {error or type(error).__name__}. Is `framelore serve` running?"
            ) from None


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    try:
        cause = response.json()["error"]
    except (ValueError, KeyError, TypeError):
        cause = f"The server answered {response.status_code} {response.reason_phrase}."
    mendable = response.is_client_error and response.status_code != httpx.codes.TOO_MANY_REQUESTS
    raise (InputError if mendable else FrameloreError)(cause)
