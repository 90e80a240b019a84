"""The folder of uploaded recordings, and what may go into it."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from pathlib import Path

import av

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import Settings
from framelore.ingest.codec.container import open_file
from framelore.ingest.codec.probe import probe
from framelore.ingest.types.limits import BeyondLimit
from framelore.memory.store.folder import sync

MAX_UPLOAD_BYTES = 20_000_000_000
SPARE_BYTES = 1_000_000_000
"""An upload leaves this much free beyond the disk's floor, so that it costs no stream its video."""
WRITE_BYTES = 1 << 20
"""The write buffer's size. Less costs more thread switches."""
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,h264,hevc,mp3,aac,ac3,eac3,flac,wav,w64,aiff,caf,amr"
"""FFmpeg's formats that hold their media themselves. A playlist names other files, which may be anyone's."""
DRAFT = "_"
"""The prefix of a temporary file's name. No stream's name has it."""
HELD = ".held-"
"""The prefix of an empty file which says that its upload waits for masks."""


class NoRoom(InputError):
    """The file is larger than the limit, or than the disk has room for."""


class UploadFolder:
    """No file has a suffix, so FFmpeg goes by content alone, and always takes it for the format that was checked."""

    def __init__(self, settings: Settings) -> None:
        self._disk = settings.disk
        self._folder = (settings.data / "uploads").resolve()

    def path(self, name: str) -> Path:
        return self._folder / name

    def sizes(self) -> dict[str, int]:
        """It blocks."""
        return {path.name: path.stat().st_size for path in self._folder.glob(f"[!{DRAFT}.]*")}

    def held(self) -> set[str]:
        """It blocks."""
        return {path.name.removeprefix(HELD) for path in self._folder.glob(f"{HELD}*")}

    def hold(self, name: str, is_held: bool) -> None:
        """It blocks."""
        mark = self._folder / f"{HELD}{name}"
        if is_held:
            mark.touch()
        else:
            mark.unlink(missing_ok=True)

    def delete(self, name: str) -> None:
        """It blocks."""
        self.path(name).unlink(missing_ok=True)
        self.hold(name, False)

    def fingerprint(self, name: str) -> str | None:
        """None if there is no such recording. It blocks."""
        try:
            return probe(self.path(name)).fingerprint
        except InputError:
            return None

    def drop_drafts(self) -> None:
        """Those that a kill left. Call it before any file is written. It blocks."""
        for draft in self._folder.glob(f"{DRAFT}*"):
            try:
                draft.unlink()
            except OSError as error:
                raise FrameloreError(f"{draft} is half a file, and can't be deleted: {error.strerror}.") from None

    def room(self) -> int:
        """Bytes that one more upload may have. It blocks."""
        return max(0, min(MAX_UPLOAD_BYTES, self._free()))

    async def write(self, name: str, stated_bytes: int, chunks: AsyncIterator[bytes], hold: bool = False) -> int:
        """Returns its size. Nothing is kept unless the whole of a recording has come."""
        draft, unwritten = self._folder / f"{DRAFT}{name}", bytearray()
        try:
            await asyncio.to_thread(self._begin, draft, stated_bytes)
            async for chunk in chunks:
                unwritten += chunk
                if len(unwritten) >= WRITE_BYTES:
                    await asyncio.to_thread(self._append, draft, unwritten)
                    unwritten = bytearray()
            size = await asyncio.to_thread(self._append, draft, unwritten)
            await asyncio.to_thread(self._accept, draft, name, hold)
            return size
        except OSError as error:
            raise FrameloreError(f"The upload can't be stored: {error.strerror}.") from None
        finally:
            await asyncio.shield(asyncio.to_thread(draft.unlink, missing_ok=True))

    def _begin(self, draft: Path, stated_bytes: int) -> None:
        self._folder.mkdir(exist_ok=True)
        self._check_room(0, stated_bytes)
        draft.write_bytes(b"")

    def _append(self, draft: Path, content: bytearray) -> int:
        with draft.open("ab") as file:
            self._check_room(file.tell(), len(content))
            file.write(content)
            return file.tell()

    def _check_room(self, written: int, more: int) -> None:
        if written + more > MAX_UPLOAD_BYTES:
            raise NoRoom(f"An upload has at most {MAX_UPLOAD_BYTES / 1e9:g} GB. Give the file to `framelore replay`.")
        if more > self._free():
            raise NoRoom(
                f"The disk has no room for this file: {max(0, self._free() + written) / 1e9:.3g} GB would fit."
            )

    def _accept(self, draft: Path, name: str, hold: bool) -> None:
        try:
            # FFmpeg checks the format against this list before it reads any more of the file, and decodes nothing.
            open_file(draft, format_whitelist=CONTAINERS, codec_whitelist="none").close()
            probe(draft)
        except av.FFmpegError:
            cause = "This is not a whole video or sound file. A playlist, which only names other files, is not taken."
            raise InputError(cause) from None
        except BeyondLimit as limit:
            raise InputError(f"{name}: {limit}") from None
        except InputError as error:
            raise InputError(str(error).replace(str(draft), name)) from None
        sync(draft)
        self.hold(name, hold)
        draft.replace(self.path(name))
        sync(self._folder)

    def _free(self) -> int:
        return self.above_floor() - SPARE_BYTES

    def above_floor(self) -> int:
        """Bytes that can be written at the cost of no stream's video. It blocks."""
        disk = shutil.disk_usage(self._folder if self._folder.exists() else self._folder.parent)
        return disk.free - self._disk.floor(disk.total)
