"""The daemon's side of a cluster: it keeps a driver process connected, and passes calls to it.

To the driver go ("run", number, call) and ("cancel", number). Back come ("done", number, error, result),
("timed", skill, seconds), ("alive", nodes) every few seconds, and ("refused", cause) where it can't join.
"""

import importlib.util
import itertools
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Self

import structlog

from framelore.config.cluster import ClusterSettings
from framelore.config.errors import InputError
from framelore.config.models import ModelSettings
from framelore.models.adapters.registry import Loader, load_model
from framelore.models.client import ModelUnavailable
from framelore.models.runtime.spawn import start_child
from framelore.models.workers.dispatcher import OnCall
from framelore.models.workers.pool import Pool
from framelore.models.workers.queue import LANES, NOT_RUNNING, Dropped, Job
from framelore.models.workers.timeouts import DEFAULT_TIMEOUTS, Timeouts

log = structlog.get_logger()

CONNECT_SECONDS = 3
"""How long the head may take to accept a connection, and the pause between tries."""
JOIN_SECONDS = 120


def require_ray() -> None:
    if not importlib.util.find_spec("ray"):
        raise InputError("cluster.address needs Ray. Install it with: pip install 'framelore[ray]'")


def why_unreachable(address: str) -> str | None:
    """Why the head can't be reached, if it can't. Ray takes minutes to say so."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        return f"The cluster at {address} is away: {getattr(error, 'strerror', None) or error}."
    return None


class ClusterWorkers(Pool):
    """Calls wait for the first attempt to connect. From then on they fail fast while the cluster is unreachable."""

    def __init__(
        self,
        cluster: ClusterSettings,
        settings: ModelSettings,
        on_call: OnCall | None = None,
        *,
        on_drop: Callable[[], None] | None = None,
        loader: Loader = load_model,
        timeouts: Timeouts = DEFAULT_TIMEOUTS,
    ) -> None:
        require_ray()
        super().__init__(on_drop)
        self._address = cluster.address or ""
        self._driver_settings = (cluster, settings, loader, timeouts)
        self._on_call = on_call
        self._capacity = timeouts.waiting_calls * len(LANES)
        self._heartbeat_seconds = timeouts.heartbeat_seconds
        self._numbers = itertools.count()
        self._changed = threading.Condition()
        self._pending: dict[int, Job] = {}
        self._unsent: dict[int, tuple[object, ...]] = {}
        self._outage: str | None = None
        self._nodes: int | None = None
        self._driver: subprocess.Popen[bytes] | None = None
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._stay_connected, name="cluster", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._disconnect(NOT_RUNNING)

    def _submit(self, job: Job) -> None:
        number = next(self._numbers)
        with self._changed:
            if self._outage:
                raise ModelUnavailable(self._outage)
            # The lanes choose what to drop. This only bounds what piles up before a driver that has stalled.
            if len(self._unsent) >= self._capacity:
                job.fail(Dropped("Too many calls are waiting for the cluster."))
                return
            self._pending[number] = job
            self._unsent[number] = ("run", number, job.call)
            self._changed.notify_all()
        job.result.add_done_callback(lambda _: self._cancel(number))

    def _cancel(self, number: int) -> None:
        with self._changed:
            if self._pending.pop(number, None) and not self._unsent.pop(number, None):
                self._unsent[number] = ("cancel", number)
                self._changed.notify_all()

    def _stay_connected(self) -> None:
        while not self._closed.is_set():
            try:
                cause = why_unreachable(self._address) or self._run_driver()
            except OSError as error:
                cause = f"The cluster's driver can't be started: {error.strerror}."
            if cause != self._outage and not self._closed.is_set():
                log.error("the models can't be reached, which leaves gaps", cause=cause)
            self._disconnect(cause)
            self._closed.wait(CONNECT_SECONDS)

    def _run_driver(self) -> str:
        """Until the driver is lost, and then say why."""
        driver, connection = start_child("framelore.models.cluster.driver")
        self._driver, self._nodes = driver, None
        sender = threading.Thread(target=self._send, args=(driver, connection), name="cluster-send", daemon=True)
        sender.start()
        try:
            with suppress(EOFError, OSError):
                seconds: float = JOIN_SECONDS
                while not self._closed.is_set() and connection.poll(seconds):
                    if cause := self._handle(connection.recv()):
                        return cause
                    seconds = self._heartbeat_seconds
            return f"The cluster at {self._address} is away: its head, or this machine's node, stopped answering."
        finally:
            with self._changed:
                self._driver = None
                self._changed.notify_all()
            driver.kill()
            driver.communicate()
            sender.join()
            connection.close()

    def _send(self, driver: subprocess.Popen[bytes], connection: Connection) -> None:
        with suppress(OSError):
            connection.send(self._driver_settings)
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._unsent or self._driver is not driver)
                    if self._driver is not driver:
                        return
                    message = self._unsent.pop(next(iter(self._unsent)))
                connection.send(message)

    def _handle(self, message: tuple[object, ...]) -> str | None:
        match message:
            case "done", int(number), error, result:
                with self._changed:
                    job = self._pending.pop(number, None)
                if job and isinstance(error, Exception):
                    job.fail(error)
                elif job and job.begin():
                    job.result.set_result(result)
            case "timed", str(skill), float(seconds) if self._on_call:
                self._on_call(skill, seconds)
            case "alive", int(nodes) if nodes != self._nodes:
                log.info("the cluster is joined", nodes=nodes)
                with self._changed:
                    self._nodes, self._outage = nodes, NOT_RUNNING if self._closed.is_set() else None
            case "refused", str(cause):
                return cause
        return None

    def _disconnect(self, cause: str) -> None:
        with self._changed:
            self._outage, jobs = cause, list(self._pending.values())
            self._pending.clear()
            self._unsent.clear()
            if self._driver:
                self._driver.kill()
        for job in jobs:
            job.fail(ModelUnavailable(cause))
