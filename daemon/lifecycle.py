"""Startup, the tasks of a running daemon, and shutdown."""

import asyncio
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import structlog
import uvicorn
from fastapi import FastAPI

from framelore.config.settings import Settings
from framelore.daemon.clock_jumps import ClockJumpHandler
from framelore.daemon.core.address import Address, published
from framelore.daemon.core.origins import is_loopback
from framelore.daemon.core.parsing import MAX_MESSAGE_BYTES
from framelore.daemon.delivery import deliveries
from framelore.daemon.http.app import build_app
from framelore.daemon.http.connections import LimitedConnection
from framelore.daemon.http.roles import MCP_PATH
from framelore.daemon.maintenance import run_maintenance
from framelore.daemon.malloc_trim import trim_heap
from framelore.daemon.mcp.endpoint import McpEndpoint
from framelore.daemon.page.routes import page_routes
from framelore.daemon.service import Service, open_service
from framelore.daemon.streams.early_start import EarlyStart
from framelore.daemon.streams.stream import LiveStream
from framelore.daemon.takeover import refuse_takeovers
from framelore.daemon.warmup import WarmUp
from framelore.ingest.types.wall_clock import SteadyClock
from framelore.models.client import Workers

log = structlog.get_logger()

# At shutdown, how long requests under way may still take.
GRACE_SECONDS = 3


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals alone: the streams must end before the server does."""
        yield


async def run_daemon(
    settings: Settings,
    listener: socket.socket,
    start: EarlyStart,
    stop: asyncio.Event,
    workers: Workers | None,
    clock: SteadyClock,
) -> None:
    await asyncio.to_thread(start.lock.close)
    async with open_service(settings, workers, clock, footage=start.footage, serving=True) as service:
        await refuse_takeovers(settings, service.resources.store)
        start.settings = service.resources.settings
        clock_jumps = await asyncio.to_thread(ClockJumpHandler, service, clock)
        await clock_jumps.correct()
        await service.watches.begin(start.began)
        address = Address(url=_own_url(listener), key=secrets.token_urlsafe())
        with published(settings.data, address):
            log.info("listening", url=address.url)
            if not (settings.token or is_loopback(settings.host)):
                log.warning("anyone who can reach this address is the admin: set FRAMELORE_TOKEN")
            await _run(service, listener, address.key, start, clock_jumps, stop)


def daemon_app(service: Service, key: str) -> FastAPI:
    """The API, with the page and MCP mounted on it."""
    app = build_app(service, key)
    app.include_router(page_routes(service))
    app.router.add_route(MCP_PATH, McpEndpoint(), ["POST"], include_in_schema=False)  # type: ignore[arg-type]
    return app


async def _run(
    service: Service,
    listener: socket.socket,
    key: str,
    start: EarlyStart,
    clock_jumps: ClockJumpHandler,
    stop: asyncio.Event,
) -> None:
    senders = deliveries(service)
    config = uvicorn.Config(
        daemon_app(service, key),
        http=partial(LimitedConnection, service.metrics.dropped.labels("", "connections").inc),  # type: ignore[arg-type]
        forwarded_allow_ips=[str(network) for network in service.resources.settings.proxies],
        log_config=None,
        access_log=False,
        lifespan="off",
        ws_max_size=4 * MAX_MESSAGE_BYTES,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = _Server(config)
    load = service.load
    assert load, "a serving daemon sheds load"

    def build(name: str) -> LiveStream:
        early, find = start.sources.pop(name, None), service.webrtc.find
        return LiveStream(name, service.resources, service.events, service.metrics, load, service.clock, find, early)

    async with asyncio.TaskGroup() as group:
        group.create_task(server.serve([listener]))
        service.registry.start(build)
        for unwanted in start.sources.values():
            group.create_task(unwanted.aclose())
        watching = group.create_task(service.watches.run())
        warm_up = WarmUp(service.resources, service.registry, service.answerer, load, service.readiness)
        warming = group.create_task(warm_up.run())
        jobs = (load.run(), run_maintenance(service), clock_jumps.run(), trim_heap(), *senders)
        background = [group.create_task(job) for job in jobs]
        try:
            await stop.wait()
        finally:
            log.info("stopping")
            warming.cancel()
            service.readiness.stop()
            # First, or the sightings that close at shutdown would end what is still going on.
            watching.cancel()
            await asyncio.wait([watching])
            await service.registry.stop()
        for task in background:
            task.cancel()
        server.should_exit = True


def _own_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
