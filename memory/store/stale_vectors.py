"""The store's part in a change of embedding model. reembedding.py makes the new vectors."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from framelore.ingest.types.observations import Record
from framelore.memory.store.reader import StoreReader
from framelore.memory.store.schema import table_name
from framelore.memory.store.write_buffer import WriteBuffer
from framelore.memory.store.writer import Writer
from framelore.models.skills import Vector


class StaleVectors:
    """The old vectors all go before the first new one comes, so a row that has one is done."""

    def __init__(
        self,
        columns: list[tuple[str, str]],
        write_buffer: WriteBuffer,
        reader: StoreReader,
        writer: Writer,
        stamp: Callable[[], None],
    ) -> None:
        self.columns = columns
        """By kind and field, those that another model made. While there are any, the store takes no records."""
        self._write_buffer = write_buffer
        self._reader = reader
        self._writer = writer
        self._stamp = stamp

    async def drop(self) -> None:
        await self._writer.on_tables(self._drop)

    async def kinds(self) -> set[str]:
        """Those in which rows may lack their new vectors."""
        return {kind for kind, _ in await self._writer.on_tables(self._write_buffer.journal.unembedded)}

    async def ids(self, kind: type[Record]) -> list[str]:
        """Of the rows that are yet to be done, the newest first."""
        return await self._writer.on_tables(self._ids, table_name(kind))

    async def renew(self, kind: type[Record], vectors: Mapping[str, Mapping[str, Vector | None]]) -> None:
        """Give records the vectors that they lack, by id and field. One that was deleted meanwhile stays so."""

        def write() -> None:
            # Read before the records, since a delete stops being one once the tables have taken it.
            deleting, renewed = self._write_buffer.deleting(kind), []
            for record in self._reader.get(kind, list(vectors)):
                if any(delete.matches(record) for delete in deleting):
                    continue
                lacking = {name: new for name, new in vectors[record.id].items() if getattr(record, name) is None}
                renewed.append(replace(record, **lacking))  # type: ignore[arg-type]
            self._write_buffer.put(renewed)

        await self._writer.put(write, wait=True)

    async def finish(self, kind: type[Record]) -> None:
        await self._writer.on_tables(self._write_buffer.journal.finish_embedding, table_name(kind))

    def _drop(self) -> None:
        for kind, field in self.columns:
            self._write_buffer.drop_vectors(kind, field)
        self.columns = []
        self._stamp()

    def _ids(self, kind: str) -> list[str]:
        self._write_buffer.flush()
        if kind not in self._write_buffer.tables.kinds:
            return []
        lacking = [field for name, field in self._write_buffer.journal.unembedded() if name == kind]
        found = self._write_buffer.tables.lacking(kind, lacking, ["id", "start"])
        return found.sort_by([("start", "descending")])["id"].to_pylist()
