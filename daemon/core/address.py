"""How a command finds the daemon that holds its data folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from framelore.memory.store.disk_space import needing_room

FILE_NAME = "daemon.json"
KEY_HEADER = "x-framelore-key"


class Address(BaseModel):
    url: str
    key: str


@contextmanager
def published(data: Path, address: Address) -> Iterator[None]:
    path = data / FILE_NAME
    try:
        with needing_room(data), open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(address.model_dump_json())
        yield
    finally:
        path.unlink(missing_ok=True)


def read_address(data: Path) -> Address | None:
    try:
        return Address.model_validate_json((data / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        return None
