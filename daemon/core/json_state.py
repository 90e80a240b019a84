"""A small document in the data folder: what was set up while the daemon ran."""

import asyncio
import os
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from framelore.config.errors import FrameloreError
from framelore.memory.store.disk_space import DiskFull, is_disk_full
from framelore.memory.store.folder import sync

DocumentT = TypeVar("DocumentT", bound=BaseModel)


class JsonState(Generic[DocumentT]):
    """Replaced atomically, so a crash leaves old or new. Only its owner can read it: URLs hold passwords."""

    def __init__(self, path: Path, kind: type[DocumentT]) -> None:
        """It blocks."""
        self._path = path
        self._writing = asyncio.Lock()
        try:
            self.value = kind.model_validate_json(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            self.value = kind()
        except OSError as error:
            raise FrameloreError(f"{path} can't be read: {error.strerror}.") from None
        except ValidationError:
            raise FrameloreError(
                f"{path} is damaged. Restore it, or delete it and set up again what it held."
            ) from None

    async def change(self, **tables: dict[str, object]) -> None:
        """Set these entries of each table. None removes one. Nothing changes unless it is on disk."""
        await asyncio.shield(self._change(tables))

    async def _change(self, tables: dict[str, dict[str, object]]) -> None:
        async with self._writing:
            merged = {name: getattr(self.value, name) | entries for name, entries in tables.items()}
            value = self.value.model_copy(
                update={name: {k: v for k, v in table.items() if v is not None} for name, table in merged.items()}
            )
            try:
                await asyncio.to_thread(self._write, value)
            except OSError as error:
                if is_disk_full(error):
                    raise DiskFull(self._path.parent) from None
                raise FrameloreError(f"{self._path} can't be written: {error.strerror}.") from None
            self.value = value

    def _write(self, value: DocumentT) -> None:
        temporary = self._path.with_name(f".{self._path.name}")
        with open(temporary, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(value.model_dump_json(indent=2) + "\n")
        sync(temporary)
        temporary.replace(self._path)
        sync(self._path.parent)
