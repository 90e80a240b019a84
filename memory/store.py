"""The memory on disk: records of any kind, stored once they are journalled."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import structlog

from framelore.config.errors import FrameloreError
from framelore.config.settings import Settings
from framelore.ingest.observations import Coverage, Record
from framelore.memory.columns import R
from framelore.memory.folder import FolderLocked, check_models, claim, with_settings, write_label
from framelore.memory.journal import Journal
from framelore.memory.ledger import Ledger
from framelore.memory.reader import Reader
from framelore.memory.spans import SpanKeeper, Spans
from framelore.memory.window import Extent, Window
from framelore.models.skills import Vector

__all__ = ["FolderLocked", "Store"]

JOURNAL = "journal.sqlite"
TABLES = "tables"
# Seconds after which a batch goes to the tables. Shorter shows outside readers more, and makes more small files.
BATCH_SECONDS = 5.0
# Bytes at which a batch goes at once, and at which a writer must wait for it.
BATCH_BYTES = 8 << 20
MAX_BACKLOG_BYTES = 4 * BATCH_BYTES
READ_THREADS = 4

T = TypeVar("T")
log = structlog.get_logger()


class Store:
    """The folder's one writer, while it is entered. All its I/O is in threads of its own."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self.frozen = False
        """While set, `put` stores nothing."""
        self.revising = asyncio.Lock()
        """Held from `get` to `put` by whoever changes a record that others may change too."""
        self._settings = settings
        self._stamped = False
        self._size = 0
        self._spans: SpanKeeper | None = None
        self._resources = ExitStack()
        self._putter = ThreadPoolExecutor(1, "store-put")
        self._flusher = ThreadPoolExecutor(1, "store-flush")
        self._readers = ThreadPoolExecutor(READ_THREADS, "store-read")
        self._batch_full = asyncio.Event()

    async def __aenter__(self) -> Self:
        try:
            await _run(self._flusher, self._open)
        except BaseException:
            await asyncio.shield(_run(self._flusher, self._resources.close))
            raise
        self._batches = asyncio.create_task(self._write_batches())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._batches.cancel()
        await asyncio.shield(_run(self._flusher, self._close))

    @property
    def made_with(self) -> list[dict[str, Any]]:
        """Each set of settings under which records were stored, as `describe_settings` gives it."""
        return self._label.made_with

    async def put(self, records: Iterable[Record]) -> None:
        """Store these, all or none, in place of any with the same ids. A Retraction removes its id."""
        if self.frozen or not (batch := list(records)):
            return
        if self._ledger.backlog_bytes > MAX_BACKLOG_BYTES:
            await self.flush()
        await asyncio.shield(_run(self._putter, self._put, batch))
        if self._ledger.backlog_bytes > BATCH_BYTES:
            self._batch_full.set()

    async def get(self, kind: type[R], ids: Iterable[str]) -> list[R]:
        """Those that exist, in the order asked, at their last revision."""
        return await _run(self._readers, self._reader.get, kind, list(ids))

    async def read(self, kind: type[R], window: Window) -> list[R]:
        """All that overlap or touch the window, as they were known at its `at`, by start."""
        return await _run(self._readers, self._reader.read, kind, window)

    async def latest(self, kind: type[R], window: Window, limit: int) -> list[R]:
        """The last of what `read` gives."""
        return await _run(self._readers, self._reader.latest, kind, window, limit)

    async def match_words(self, kind: type[R], text: str, window: Window, limit: int) -> list[tuple[R, float]]:
        """Those that share words with the text, best first, with their BM25 scores."""
        return await _run(self._readers, self._reader.match_words, kind, text, window, limit)

    async def around_words(
        self, kind: type[R], wanted: Callable[[str], bool], window: Window, seconds: float
    ) -> list[R]:
        """Of what `read` gives, those within so many seconds of one that holds a wanted term (see terms.py)."""
        return await _run(self._readers, self._reader.around_words, kind, wanted, window, seconds)

    async def nearest(self, kind: type[R], vector: Vector, window: Window, limit: int) -> list[tuple[R, float]]:
        """Those whose vectors are closest, best first, with their cosines."""
        return await _run(self._readers, self._reader.nearest, kind, vector, window, limit)

    async def extents(self) -> dict[str, Extent]:
        """Of each stream that ever delivered anything."""
        extents: dict[str, Extent] = {}
        for (stream, _), span in sorted((await self.spans()).items()):
            known = extents.get(stream, span)
            extents[stream] = Extent(min(known.start, span.start), max(known.end, span.end), known.live or span.live)
        return extents

    async def spans(self) -> Spans:
        """The extents by stream and sense."""
        return (self._spans or await _run(self._putter, self._read_spans)).spans

    async def flush(self) -> None:
        """Bring the tables up to date, for readers outside this process."""
        await _run(self._flusher, self._flush)

    def size(self) -> int:
        """Bytes on disk, as of the last batch."""
        return self._size

    def _open(self) -> None:
        self._label = self._resources.enter_context(claim(self.folder))
        try:
            journal = self._resources.enter_context(closing(Journal(self.folder / JOURNAL)))
            check_models(self.folder, self._label, self._settings, journal.vector_widths())
            self._ledger = Ledger(journal, self.folder / TABLES)
        except sqlite3.DatabaseError as error:
            raise FrameloreError(f"{self.folder / JOURNAL} can't be read: {error}.") from None
        self._reader = Reader(self._ledger)
        self._measure()

    def _close(self) -> None:
        with self._resources:
            self._putter.shutdown()
            self._readers.shutdown()
            self._flusher.shutdown(wait=False)
            self._ledger.flush()

    def _put(self, records: Sequence[Record]) -> None:
        if not self._stamped:
            self._label = write_label(self.folder, with_settings(self._label, self._settings))
            self._stamped = True
        self._ledger.put(records)
        if self._spans and not self._spans.take(records):
            self._spans = None

    def _read_spans(self) -> SpanKeeper:
        self._spans = self._spans or SpanKeeper(self._reader.read(Coverage, Window()))
        return self._spans

    def _flush(self) -> None:
        if self._ledger.backlog_bytes:
            self._ledger.flush()
            self._measure()

    def _measure(self) -> None:
        files = [*self.folder.glob(f"{JOURNAL}*"), *(self.folder / TABLES).rglob("*.*")]
        self._size = sum(file.stat().st_size for file in files)

    async def _write_batches(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(BATCH_SECONDS):
                    await self._batch_full.wait()
            self._batch_full.clear()
            try:
                await self.flush()
            except Exception as error:
                log.error("a batch could not be written, and stays in the journal", error=str(error))
                await asyncio.sleep(BATCH_SECONDS)


def _run(threads: ThreadPoolExecutor, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(threads, function, *arguments)
