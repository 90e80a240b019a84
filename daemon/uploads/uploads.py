"""Recordings that come over HTTP: they are written to the data folder, and then replayed."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Literal

import structlog
from pydantic import BaseModel

from framelore.config.errors import Conflict, FrameloreError, NotFound
from framelore.daemon.core.readiness import ReadinessState
from framelore.daemon.replay.context import ReplayContext
from framelore.daemon.replay.replay import Failure, Progress, Replay, ReplayNotice, ReplayRequest
from framelore.daemon.streams.naming import checked_title
from framelore.daemon.streams.registry import StreamRegistry
from framelore.daemon.uploads.folder import UploadFolder
from framelore.ingest.types.observations import Recording
from framelore.memory.types.window import Window

log = structlog.get_logger()

MAX_RECEIVING = 8
MAX_UNFINISHED = 200
"""Uploads that are being received or replayed, or are waiting to be."""
UNDER_WAY = ("receiving", "waiting", "replaying")
SHUTDOWN_POLL_SECONDS = 0.25
"""How soon a replay notices a shutdown."""


class Upload(BaseModel):
    name: str
    """Also that of its stream."""
    state: Literal["receiving", "held", "waiting", "replaying", "done", "stopped", "failed"]
    bytes: int = 0
    progress: float = 0
    """Of the replay, from 0 to 1."""
    error: str | None = None
    damaged: bool = False
    """It failed for a fault in the file. All that can be read of it was watched."""


class Uploads:
    def __init__(self, context: ReplayContext, registry: StreamRegistry, readiness: ReadinessState) -> None:
        self._context = context
        self._registry = registry
        self._readiness = readiness
        self.folder = UploadFolder(context.resources.settings)
        self._known: dict[str, Upload] = {}
        """Those of this run. The others are read from the folder."""
        self._replays: dict[str, asyncio.Task[None]] = {}

    async def rows(self) -> dict[str, Upload]:
        sizes, held = await asyncio.to_thread(lambda: (self.folder.sizes(), self.folder.held()))
        recordings = await self._context.resources.store.read(Recording, Window(tuple(sizes))) if sizes else []
        recordings = [one for one in recordings if Path(one.path).name == one.stream]
        done = {one.stream for one in recordings if one.complete}
        stored = {
            name: Upload(name=name, state="done" if name in done else "stopped", bytes=size, progress=name in done)
            for name, size in sizes.items()
        }
        for name in held & stored.keys():
            stored[name].state = "held"
        # Retention and `forget` delete files too.
        self._known = {name: one for name, one in self._known.items() if name in sizes or one.state in UNDER_WAY}
        for name in sizes.keys() & self._known.keys():
            self._known[name].bytes = sizes[name]
        rows = stored | self._known
        for one in recordings:
            if one.fault and (row := rows[one.stream]).state in ("stopped", "failed"):
                row.state, row.error, row.damaged = "failed", one.fault, True
        return dict(sorted(rows.items()))

    async def receive(
        self, name: str, stated_bytes: int, chunks: AsyncIterator[bytes], title: str | None = None, hold: bool = False
    ) -> Upload:
        """Nothing is kept unless the whole of a recording has come. One that is held waits for `resume`."""
        title, naming = title and checked_title(title), await self._registry.naming()
        naming = replace(naming, taken={*naming.taken, *await self.rows(), *self._known})
        name, own = naming.name_for(name)
        if name in naming.taken:
            raise Conflict(f"There is already a stream named {naming.settings.title(name)}. Give another name.")
        upload = self._admit(Upload(name=name, state="receiving"))
        try:
            await self._registry.untitle(name)
            upload.bytes = await self.folder.write(name, stated_bytes, chunks, hold)
            if (title := title or own) and "title" not in self._registry.defined_keys(name):
                await self._registry.change(name, {"title": (await self._registry.naming()).free_title(title, name)})
        except BaseException:
            del self._known[name]
            raise
        upload.state = "held" if hold else "waiting"
        return upload

    async def resume(self, name: str) -> Upload:
        """Make one that is held, was stopped or failed wait for its replay."""
        upload = await self._find(name)
        if upload.damaged:
            raise Conflict(f"All that can be read of {name} was watched. Upload a whole copy. ({upload.error})")
        if self._known.get(name, upload).state not in ("held", "stopped", "failed"):
            raise Conflict(f"{name} has not stopped, so there is nothing to go on with.")
        return self._admit(Upload(name=name, state="waiting", bytes=upload.bytes))

    async def restart(self, name: str, clear: Callable[[str], Awaitable[None]]) -> Upload:
        """Make it wait for a new replay, once `clear` has taken away what the last one stored."""
        upload = await self._find(name)
        if self._known.get(name, upload).state in UNDER_WAY:
            raise Conflict("It is being watched. Wait for its end.")
        waiting = self._admit(Upload(name=name, state="waiting", bytes=upload.bytes))
        try:
            await clear(name)
        except BaseException:
            self._known.pop(name, None)
            raise
        return waiting

    async def replay(self, upload: Upload) -> None:
        """Until it is done or removed, or the daemon stops."""
        if self._known.get(upload.name) is not upload:
            return
        task = self._replays[upload.name] = asyncio.create_task(self._replay(upload))
        try:
            while not task.done() and not self._readiness.stopping:
                await asyncio.wait([task], timeout=SHUTDOWN_POLL_SECONDS)
        finally:
            await _end(task)
            del self._replays[upload.name]

    async def remove(self, name: str) -> None:
        """What is remembered of it stays, without clips."""
        if (await self._find(name)).state == "receiving":
            raise Conflict(f"{name} is still being sent. To stop that, end its request.")
        if task := self._replays.get(name):
            await _end(task)
        self._known.pop(name, None)
        await asyncio.to_thread(self.folder.delete, name)
        await self._context.resources.footage.refresh()
        if name not in await self._context.resources.store.extents():
            await self._registry.untitle(name)

    def _admit(self, upload: Upload) -> Upload:
        states = [one.state for one in self._known.values()]
        if upload.state == "receiving" and states.count("receiving") >= MAX_RECEIVING:
            raise Conflict(f"{MAX_RECEIVING} uploads are being sent, which is the most. Wait for one to arrive.")
        if sum(state in UNDER_WAY for state in states) >= MAX_UNFINISHED:
            raise Conflict(f"{MAX_UNFINISHED} uploads are under way, which is the most. Wait for one to finish.")
        self._known[upload.name] = upload
        return upload

    async def _find(self, name: str) -> Upload:
        if upload := (await self.rows()).get(name):
            return upload
        raise NotFound(f"There is no upload named {name[:80]!r}.")

    async def _replay(self, upload: Upload) -> None:
        path, error = self.folder.path(upload.name), None
        try:
            await asyncio.to_thread(self.folder.hold, upload.name, False)
            async with aclosing(Replay(self._context, ReplayRequest(files=[path], name=upload.name)).run()) as reports:
                async for report in reports:
                    if isinstance(report, Progress):
                        upload.state, upload.progress = "replaying", round(min(1, report.seconds / report.total), 4)
                    elif isinstance(report, Failure):
                        error = report.error
                    elif isinstance(report, ReplayNotice):
                        log.warning(report.text, stream=upload.name)
        except FrameloreError as fault:
            error = str(fault)
        except Exception:
            log.exception("an upload could not be replayed", stream=upload.name)
            error = "An internal error: see the log."
        if error:
            upload.state, upload.error = "failed", error.rpartition(f"{upload.name}: ")[2]
        else:
            upload.state, upload.progress = "done", 1


async def _end(task: asyncio.Task[None]) -> None:
    if not task.cancelling():
        task.cancel()
    await asyncio.wait([task])
