"""The memory on disk: records of any kind, stored once they are journalled."""

import asyncio
import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self, TypeVar

import pyarrow as pa

from framelore.config.errors import FrameloreError
from framelore.config.models import ModelSettings
from framelore.config.settings import Settings
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Coverage, Record, Recording
from framelore.memory.store import row_sizes
from framelore.memory.store.conversion import as_stored, converted, stamped
from framelore.memory.store.deletes import DeleteFilter
from framelore.memory.store.disk_space import DiskFull, is_disk_full
from framelore.memory.store.extents import COLUMNS, ExtentTracker, SenseExtents
from framelore.memory.store.filters import Where
from framelore.memory.store.folder import (
    FolderLocked,
    lock_folder,
    outdated_vectors,
    with_own_embedders,
    with_settings,
    write_manifest,
)
from framelore.memory.store.journal import JOURNAL, Journal
from framelore.memory.store.reader import StoreReader
from framelore.memory.store.schema import R, table_name
from framelore.memory.store.stale_vectors import StaleVectors
from framelore.memory.store.write_buffer import WriteBuffer
from framelore.memory.store.writer import Writer
from framelore.memory.types.window import Extent, Window
from framelore.models.skills import Vector

__all__ = ["DeleteFilter", "DiskFull", "FolderLocked", "Store"]

TABLES = "tables"
READ_THREADS = 4

T = TypeVar("T")


class Store:
    """The folder's one writer, while it is entered. All its I/O is in threads of its own."""

    outdated: StaleVectors
    """The vectors that an earlier embedding model made."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self.frozen = False
        """While set, `put` stores nothing."""
        self.revising = asyncio.Lock()
        """Held from `get` to `put` by whoever changes a record that others may change too."""
        self.admit: Callable[[Sequence[Record]], Sequence[Record]] = lambda records: records
        """What `put` may store of these. It runs on the journal's thread, so in order with `delete`."""
        self.changes = 0
        """It rises once what a `put` or a `delete` did can be read."""
        self._settings = settings
        self._stamped = False
        self._spans: ExtentTracker | None = None
        self._spans_erasures = 0
        self._resources = ExitStack()
        self._writer = Writer(folder)
        self._readers = ThreadPoolExecutor(READ_THREADS, "store-read")

    async def __aenter__(self) -> Self:
        try:
            await _run(self._writer.table_thread, self._open)
            await self._writer.start(self._write_buffer)
        except BaseException as error:
            await asyncio.shield(_run(self._writer.table_thread, self._resources.close))
            if is_disk_full(error):
                raise DiskFull(self.folder) from None
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._writer.stop()
        await asyncio.shield(_run(self._writer.table_thread, self._close))

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def made_with(self) -> list[dict[str, Any]]:
        """Each set of settings under which records were stored, as `describe_settings` gives it."""
        return self._manifest.made_with

    @property
    def models(self) -> ModelSettings:
        """Those of the settings, with the folder's own embedding models in place of the defaults."""
        return self._settings.models

    @property
    def full(self) -> bool:
        """The disk has no room for records."""
        return self._writer.full

    @property
    def deletes(self) -> int:
        """It rises with each `delete` and `purge` that had anything to erase."""
        return self._write_buffer.deletes

    async def put(self, records: Iterable[Record], wait: bool = True) -> None:
        """Store these, all or none, in place of any with the same ids. A Retraction removes its id.

        On a full disk it waits for room, or else raises DiskFull.
        """
        if not self.frozen and (batch := stamped(records, self._settings)):
            await self._writer.put(lambda: self._put(self.admit(batch)), wait)

    async def delete(self, deletes: Iterable[DeleteFilter], replacements: Iterable[Record] = ()) -> dict[str, int]:
        """Delete, and then store the `replacements`, all or none. Return how many rows went, by table."""
        return await self._writer.on_tables(self._erase, list(deletes), list(replacements), False)

    async def purge(self, deletes: Iterable[DeleteFilter] = (), replacements: Iterable[Record] = ()) -> dict[str, int]:
        """As `delete`, and then nothing that was ever deleted or replaced is in the journal's or the tables' bytes.

        One that is cut short is finished in the background, or at the next start.
        """
        return await self._writer.on_tables(self._erase, list(deletes), list(replacements), True)

    async def get(self, kind: type[R], ids: Iterable[str]) -> list[R]:
        """Those that exist, in the order asked, at their last revision and exactly as stored."""
        return await _run(self._readers, self._reader.get, kind, list(ids))

    async def read(self, kind: type[R], window: Window) -> list[R]:
        """All that overlap or touch the window, as they were known at its `at`, by start, and `converted`."""
        return await self._converted(self._reader.read, kind, window)

    async def skim(
        self, kind: type[R], window: Window, where: Where | None = None, without: Collection[str] = ()
    ) -> list[R]:
        """Less of what `read` gives, and sooner. The vectors and sequences in `without` may be empty: store none."""
        return await self._converted(self._reader.skim, kind, window, as_stored(where or {}), without)

    async def columns(self, kind: type[Record], window: Window, names: Sequence[str]) -> pa.Table:
        """Some fields of all that overlap or touch the window, in no order. They are not cut at its `at`."""
        return await _run(self._readers, self._reader.columns, kind, window, names)

    async def fields(self, kind: type[Record], window: Window, names: Sequence[str]) -> list[dict[str, Any]]:
        """The rows of `columns`."""
        return await _run(self._readers, (await self.columns(kind, window, names)).to_pylist)

    async def latest(self, kind: type[R], window: Window, limit: int) -> list[R]:
        """The last of what `read` gives."""
        return await self._converted(self._reader.latest, kind, window, limit)

    async def _converted(self, read: Callable[..., list[R]], *arguments: Any) -> list[R]:
        return await _run(self._readers, lambda: converted(read(*arguments), self._settings))

    async def match_words(self, kind: type[R], text: str, window: Window, limit: int) -> list[tuple[R, float]]:
        """Those that share words with the text, best first, with their BM25 scores."""
        return await _run(self._readers, self._reader.match_words, kind, text, window, limit)

    async def around_words(
        self, kind: type[R], wanted: Callable[[str], bool], window: Window, seconds: float
    ) -> list[R]:
        """Of what `read` gives, those within so many seconds of one that holds a wanted term (see
        memory/types/terms.py)."""
        return await _run(self._readers, self._reader.around_words, kind, wanted, window, seconds)

    async def nearest(self, kind: type[R], vector: Vector, window: Window, limit: int) -> list[tuple[R, float]]:
        """Those whose vectors are closest, best first, with their cosines."""
        return await _run(self._readers, self._reader.nearest, kind, vector, window, limit)

    async def extents(self) -> dict[str, Extent]:
        """Of each stream that ever delivered anything."""
        extents: dict[str, Extent] = {}
        kept = await self._extent_tracker()
        for (stream, _), span in sorted(kept.spans.items()):
            known = extents.get(stream, span)
            start, end, live = min(known.start, span.start), max(known.end, span.end), known.live or span.live
            extents[stream] = Extent(start, end, live, not live and stream in kept.dated)
        return extents

    async def spans(self) -> SenseExtents:
        """The extents by stream and sense."""
        return (await self._extent_tracker()).spans

    async def unfinished(self) -> dict[str, list[Recording]]:
        """By stream, the recordings that were not replayed to their ends."""
        return (await self._extent_tracker()).unfinished

    async def _extent_tracker(self) -> ExtentTracker:
        if (kept := self._spans) and self._spans_erasures == self.deletes:
            return kept
        return await _run(self._writer.journal_thread, self._read_spans)

    async def usage(self) -> dict[tuple[str, str], int]:
        """Bytes of the live rows, by table and stream, as of the last batch."""
        return await _run(self._readers, row_sizes.usage, self._write_buffer.tables)

    async def weight(self, stream: str, kinds: Iterable[type[Record]], without: IntervalSet) -> int:
        """Bytes of the records of these kinds that do not end in those intervals, as of the last batch."""
        names = [table_name(kind) for kind in kinds]
        return await _run(self._readers, row_sizes.weight, self._write_buffer.tables, stream, names, without)

    async def cutoff(
        self, stream: str, kinds: Iterable[type[Record]], keep_bytes: float, without: IntervalSet
    ) -> float:
        """Without the records of these kinds that end by this time, the rest have at most that `weight`."""
        names = [table_name(kind) for kind in kinds]
        return await _run(
            self._readers, row_sizes.cutoff, self._write_buffer.tables, stream, names, keep_bytes, without
        )

    async def flush(self) -> None:
        """Bring the tables up to date, for readers outside this process."""
        await self._writer.on_tables(self._write_buffer.flush)

    async def tidy(self) -> None:
        """Do now the compaction and indexing that are due. The store does that by itself between batches."""
        while await self._writer.on_tables(self._write_buffer.tidy):
            pass

    def size(self) -> int:
        """Bytes on disk, as of the last batch."""
        return self._writer.size

    def _open(self) -> None:
        self._manifest = self._resources.enter_context(lock_folder(self.folder))
        try:
            journal = self._resources.enter_context(closing(Journal(self.folder / JOURNAL)))
            self._settings = with_own_embedders(self.folder, self._settings)
            columns = outdated_vectors(self._manifest, self._settings, journal.vector_widths())
            self._write_buffer = WriteBuffer(journal, self.folder / TABLES)
        except sqlite3.DatabaseError as error:
            if is_disk_full(error):
                raise
            raise FrameloreError(f"{self.folder / JOURNAL} can't be read: {error}.") from None
        self._reader = StoreReader(self._write_buffer)
        self.outdated = StaleVectors(columns, self._write_buffer, self._reader, self._writer, self._stamp)

    def _close(self) -> None:
        with self._resources:
            self._writer.journal_thread.shutdown()
            self._readers.shutdown()
            self._writer.table_thread.shutdown(wait=False)
            try:
                self._write_buffer.flush()
            except Exception as error:
                # The journal has it all.
                if not is_disk_full(error):
                    raise

    def _stamp(self) -> None:
        if self.outdated.columns:
            raise FrameloreError(f"{self.folder} holds the vectors of another embedding model, so takes no records.")
        if not self._stamped:
            self._manifest = write_manifest(self.folder, with_settings(self._manifest, self._settings))
            self._stamped = True

    def _put(self, records: Sequence[Record], deletes: Sequence[DeleteFilter] = (), purge: bool = False) -> None:
        if records:
            self._stamp()
        self._write_buffer.put(records, deletes, purge)
        if self._spans and not self._spans.take(records):
            self._spans = None
        self.changes += 1

    def _erase(self, deletes: Sequence[DeleteFilter], replacements: Sequence[Record], purge: bool) -> dict[str, int]:
        self._writer.journal_thread.submit(self._put, replacements, deletes, purge).result()
        erased = self._write_buffer.flush()
        self.changes += 1
        if purge:
            self._write_buffer.finish_purges()
        return erased

    def _read_spans(self) -> ExtentTracker:
        if not self._spans or self._spans_erasures != self.deletes:
            deletes = self.deletes
            coverage = self._reader.columns(Coverage, Window(), COLUMNS)
            self._spans = ExtentTracker(coverage, self._reader.read(Recording, Window()))
            self._spans_erasures = deletes
        return self._spans


def _run(threads: ThreadPoolExecutor, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(threads, function, *arguments)
