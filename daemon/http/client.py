"""A command's way to a memory: through a daemon where one holds it, else in this process, by the same routes."""

import json
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import httpx

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import Settings
from framelore.daemon.core.address import Address, read_address

if TYPE_CHECKING:
    from framelore.daemon.service import Service
    from framelore.models.client import Workers

KEY_HEADER = "x-framelore-key"
# A replay or a sweep may take any time, so only connecting has a limit.
TIMEOUT = httpx.Timeout(None, connect=5)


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

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            where = self._http.base_url.netloc.decode()
            raise FrameloreError(
                f"No answer from {where}: {error or type(error).__name__}. Is `framelore serve` running?"
            ) from None


@asynccontextmanager
async def connect(
    settings: Settings,
    server: str | None = None,
    create: bool = False,
    workers: "Workers | None" = None,
    borrow: bool = False,
) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        service = None
        if server:
            http = _remote(server, settings)
        elif not (create or settings.data.is_dir()):
            raise InputError(f"There is no memory in {settings.data}. Replay a recording, or give --data or --server.")
        else:
            http, service = await _own_or_holders(stack, settings, workers, borrow)
        yield Client(await stack.enter_async_context(http), service)


def _remote(server: str, settings: Settings) -> httpx.AsyncClient:
    token = settings.token or settings.read_token
    headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}
    # httpx's complaint quotes the part of the URL that it can't read, which may be a password.
    with suppress(httpx.InvalidURL):
        if server.startswith(("http://", "https://")):
            return httpx.AsyncClient(base_url=server, headers=headers, timeout=TIMEOUT)
    raise InputError("--server: give a URL such as http://127.0.0.1:8420.")


async def _own_or_holders(
    stack: AsyncExitStack, settings: Settings, workers: "Workers | None", borrow: bool
) -> tuple[httpx.AsyncClient, "Service | None"]:
    from framelore.daemon.http.app import build_app
    from framelore.daemon.service import open_service
    from framelore.memory.store.store import FolderLocked

    try:
        service = await stack.enter_async_context(open_service(settings, workers, borrow=borrow))
    except FolderLocked:
        if not (address := read_address(settings.data)):
            raise
        headers = {KEY_HEADER: address.key}
        return httpx.AsyncClient(base_url=address.url, headers=headers, timeout=TIMEOUT, trust_env=False), None
    key = secrets.token_urlsafe()
    transport = httpx.ASGITransport(build_app(service, key))
    return httpx.AsyncClient(transport=transport, base_url="http://localhost", headers={KEY_HEADER: key}), service


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    try:
        cause = response.json()["error"]
    except (ValueError, KeyError, TypeError):
        cause = f"The server answered {response.status_code} {response.reason_phrase}."
    mendable = response.is_client_error and response.status_code != httpx.codes.TOO_MANY_REQUESTS
    raise (InputError if mendable else FrameloreError)(cause)
