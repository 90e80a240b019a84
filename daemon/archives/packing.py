"""A ZIP file that is sent while it is written."""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from datetime import datetime
from typing import BinaryIO

CHUNK_BYTES = 1 << 20


class _Pipe:
    """It can't seek, so each entry's size and CRC are written after it."""

    def __init__(self) -> None:
        self.written = bytearray()

    def write(self, data: bytes) -> int:
        self.written += data
        return len(data)

    def flush(self) -> None:
        pass

    close = flush


class ZipStream:
    """It blocks."""

    def __init__(self, made_at: datetime) -> None:
        self.checksums: dict[str, str] = {}
        self._date = max(made_at.timetuple()[:6], (1980, 1, 1, 0, 0, 0))
        self._pipe = _Pipe()
        self._zip = zipfile.ZipFile(self._pipe, "w")

    def add(self, name: str, content: BinaryIO, size: int) -> Iterator[bytes]:
        entry, checksum = zipfile.ZipInfo(name, self._date), hashlib.sha256()
        entry.file_size, entry.external_attr = size, 0o100644 << 16
        # Video does not shrink. But some unpackers refuse a stored entry whose size comes after it.
        entry.compress_type, entry._compresslevel = zipfile.ZIP_DEFLATED, 0  # type: ignore[attr-defined]
        with self._zip.open(entry, "w") as packed:
            while chunk := content.read(CHUNK_BYTES):
                checksum.update(chunk)
                packed.write(chunk)
                yield self._take()
        self.checksums[name] = checksum.hexdigest()

    def add_text(self, name: str, text: str) -> Iterator[bytes]:
        return self.add(name, io.BytesIO(content := text.encode()), len(content))

    def finish(self) -> bytes:
        self._zip.close()
        return self._take()

    def _take(self) -> bytes:
        taken = bytes(self._pipe.written)
        self._pipe.written.clear()
        return taken
