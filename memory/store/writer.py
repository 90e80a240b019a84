"""The store's writing threads: one for the journal, and one for the tables and their compaction."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import structlog

from framelore.memory.store.disk_space import DiskFull, has_room, is_disk_full
from framelore.memory.store.write_buffer import BATCH_BYTES, WriteBuffer

# Seconds after which a batch goes to the tables. Shorter shows outside readers more, and makes more small files.
BATCH_SECONDS = 5.0
# Bytes in the journal at which a writer must wait for the tables.
MAX_BACKLOG_BYTES = 4 * BATCH_BYTES

T = TypeVar("T")
log = structlog.get_logger()


class Writer:
    def __init__(self, folder: Path) -> None:
        self.journal_thread = ThreadPoolExecutor(1, "store-put")
        self.table_thread = ThreadPoolExecutor(1, "store-flush")
        self.size = 0
        self._folder = folder
        self._batch_full = asyncio.Event()
        self._room = asyncio.Event()
        self._room.set()
        self._logged_full = False

    @property
    def full(self) -> bool:
        return not self._room.is_set()

    async def start(self, write_buffer: WriteBuffer) -> None:
        self._write_buffer = write_buffer
        await self._attempt("a purge could not be finished yet", write_buffer.finish_purges)
        await self._check_free_space()
        self._batches = asyncio.create_task(self._write_batches())

    def stop(self) -> None:
        self._batches.cancel()
        self._room.set()

    async def put(self, write: Callable[[], None], wait: bool) -> None:
        """Run `write` on the journal's thread, once there is room."""
        task = asyncio.current_task()
        # What is stored on the way out must not hold up the end.
        leaving = bool(task and task.cancelling())
        while True:
            if self.full and not wait:
                raise DiskFull(self._folder)
            if not leaving:
                await self._room.wait()
            try:
                if self._write_buffer.backlog_bytes > MAX_BACKLOG_BYTES:
                    await self.on_tables(self._write_buffer.flush)
                await self._run(self.journal_thread, write)
                break
            except DiskFull:
                if leaving or self._batches.done():
                    log.error("the last records could not be stored, since the disk is full")
                    return
        if self._logged_full and not self.full:
            self._logged_full = False
            log.info("the disk has room again, and records are stored")
        if self._write_buffer.backlog_bytes > BATCH_BYTES:
            self._batch_full.set()

    async def on_tables(self, function: Callable[..., T], *arguments: Any) -> T:
        """Raises DiskFull."""

        def run() -> T:
            try:
                return function(*arguments)
            finally:
                self._measure()

        return await self._run(self.table_thread, run)

    async def _run(self, threads: ThreadPoolExecutor, function: Callable[[], T]) -> T:
        try:
            return await asyncio.shield(asyncio.get_running_loop().run_in_executor(threads, function))
        except (OSError, RuntimeError, ValueError, sqlite3.Error) as error:
            if not is_disk_full(error):
                raise
            self._mark_full()
            raise DiskFull(self._folder) from None

    async def _write_batches(self) -> None:
        write_buffer, tidying = self._write_buffer, False
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(0 if tidying else BATCH_SECONDS):
                    await self._batch_full.wait()
            if not tidying or self._batch_full.is_set():
                self._batch_full.clear()
                if write_buffer.backlog_bytes:
                    await self._attempt("a batch could not be written, and stays in the journal", write_buffer.flush)
                await self._attempt("a purge could not be finished yet", write_buffer.finish_purges)
                await self._check_free_space()
                due = asyncio.get_running_loop().time() + BATCH_SECONDS
            tidied = await self._attempt("a table could not be compacted", write_buffer.tidy, self.full)
            tidying = bool(tidied) and asyncio.get_running_loop().time() < due

    async def _attempt(self, failure: str, function: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return await self.on_tables(function, *arguments)
        except DiskFull:
            return None
        except Exception as error:
            log.error(failure, cause=str(error))
            return None

    async def _check_free_space(self) -> None:
        if await self._attempt("the disk's free space could not be read", has_room, self._folder) is False:
            self._mark_full()
        else:
            self._room.set()

    def _mark_full(self) -> None:
        if not self._logged_full:
            log.error("the disk is full: nothing is remembered until there is room", folder=str(self._folder))
        self._logged_full = True
        self._room.clear()

    def _measure(self) -> None:
        journal = self._write_buffer.journal.path
        with suppress(OSError):
            own = sum(file.stat().st_size for file in journal.parent.glob(f"{journal.name}*"))
            self.size = own + sum(files.size for files in self._write_buffer.tables.files.values())
