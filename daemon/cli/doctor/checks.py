"""All the checks, the quick ones first. None needs the data folder's lock, so a daemon may be running."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, aclosing

from pydantic import SecretStr

from framelore.config.errors import FrameloreError
from framelore.config.settings import Settings
from framelore.daemon.cli.doctor.agent_round import check_agent
from framelore.daemon.cli.doctor.broker import check_broker
from framelore.daemon.cli.doctor.cluster import check_cluster
from framelore.daemon.cli.doctor.finding import Finding
from framelore.daemon.cli.doctor.machine import check_cpu, check_disk, check_models
from framelore.daemon.cli.doctor.model_server import check_server
from framelore.daemon.cli.doctor.source import check_source
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.core.open_listeners import guarded
from framelore.daemon.service import workers_for
from framelore.daemon.streams.registry import StreamRegistry
from framelore.daemon.streams.webrtc import WebRtc
from framelore.models.client import Models
from framelore.models.runtime.fetched import is_fetched
from framelore.models.served.openai_chat import OpenAIChat
from framelore.models.served.worker_chat import WorkerChat

SOURCES_AT_ONCE = 4


async def run_checks(settings: Settings, url: str | None) -> AsyncIterator[Finding]:
    settings = settings.model_copy(update={"streams": dict(settings.streams)})
    streams = [name for name in settings.streams if settings.stream(name).url]
    try:
        registry = await asyncio.to_thread(StreamRegistry, settings, Metrics(), time.time)
        streams = [name for name in registry.names() if not registry.is_paused(name)]
    except FrameloreError as error:
        yield Finding("streams", "failed", str(error))
    async for finding in _sources(settings, streams, url):
        yield finding
    for finding in await asyncio.to_thread(check_cpu):
        yield finding
    yield await asyncio.to_thread(check_disk, settings, streams)
    if settings.mqtt.url:
        yield await check_broker(settings.mqtt)
    async for finding in _servers(settings):
        yield finding
    if settings.cluster.address:
        for finding in await asyncio.to_thread(check_cluster, settings):
            yield finding
        return
    models = check_models(settings, streams)
    while loaded := await asyncio.to_thread(next, models, None):
        yield loaded


async def _sources(settings: Settings, streams: list[str], url: str | None) -> AsyncIterator[Finding]:
    wanted = [("source", "source", settings.defaults.model_copy(update={"url": SecretStr(url)}))] if url else []
    for name in () if url else streams:
        own = settings.stream(name)
        wanted.append((f"streams.{name}", name, own))
        if own.record_url:
            wanted.append((f"streams.{name}.record_url", name, own.model_copy(update={"url": own.record_url})))
    # It downloads nothing, and starts no worker on a cluster.
    can_look = not settings.cluster.address and await asyncio.to_thread(is_fetched, "detector", settings.models)
    async with aclosing(WebRtc(settings, lambda _: None)) as webrtc:
        with ExitStack() as stack:
            models = Models(stack.enter_context(workers_for(settings))) if can_look else None
            find = guarded(webrtc.find, settings)
            for first in range(0, len(wanted), SOURCES_AT_ONCE):
                checks = (
                    check_source(check, name, own, find, None if own.url == own.record_url else models)
                    for check, name, own in wanted[first : first + SOURCES_AT_ONCE]
                )
                for findings in await asyncio.gather(*checks):
                    for finding in findings:
                        yield finding


async def _servers(settings: Settings) -> AsyncIterator[Finding]:
    endpoints = settings.served.by_key()
    answering = next((key for key, endpoint in endpoints.items() if "answer" in endpoint.roles), None)
    for key, endpoint in endpoints.items():
        with ExitStack() as stack:
            workers = stack.enter_context(workers_for(settings)) if endpoint.transformers else None
            chat = (
                WorkerChat(key, endpoint.transformers, endpoint.timeout_seconds, workers)
                if endpoint.transformers and workers
                else OpenAIChat(endpoint, time.time)
            )
            failed = False
            try:
                async for finding in check_server(key, endpoint, chat):
                    failed |= finding.status == "failed"
                    yield finding
            finally:
                await chat.close()
            # A round would only fail for the cause that is named already.
            if key == answering and not failed:
                yield await check_agent(key, endpoint, settings, workers)
