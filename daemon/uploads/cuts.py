"""Takes what is forgotten out of an uploaded file."""

import asyncio
import threading
import time
from contextlib import suppress
from math import inf

from framelore.config.errors import FrameloreError, InputError
from framelore.daemon.uploads.folder import DRAFT, UploadFolder
from framelore.ingest.codec.probe import probe
from framelore.ingest.files.cutting import CannotCut, cut
from framelore.ingest.types.intervals import IntervalSet
from framelore.memory.store.disk_space import DiskFull, is_disk_full
from framelore.memory.store.folder import sync

DISK_CHECK_SECONDS = 0.05
"""What is written in this time must fit well within the disk's floor."""
STILL_HELD = "The rest is forgotten, and none of it is served, but the uploaded file {name} still holds it"


class NoRoomToCut(DiskFull):
    def __init__(self, name: str, needed: float) -> None:
        self.args = (
            f"{STILL_HELD.format(name=name)}: rewriting the file needs {needed / 1e6:.1f} MB beyond the room that "
            "is kept free. Make room, and it is rewritten by itself. Or delete the upload.",
        )


class UploadCuts:
    """The file is replaced atomically, so a kill leaves the old or the new."""

    def __init__(self, folder: UploadFolder) -> None:
        self._folder = folder
        self._needed_bytes: dict[str, int] = {}
        """Twice the size at which a draft ran out of space. With less, a retry would only fill the disk again."""

    async def cut(self, name: str, gone: IntervalSet) -> None:
        """`gone` is in seconds from its start. Raises NoRoomToCut, or else a permanent FrameloreError."""
        stop = threading.Event()
        work = asyncio.ensure_future(asyncio.to_thread(self._cut, name, gone, stop))
        try:
            await asyncio.shield(work)
        finally:
            stop.set()
            await asyncio.gather(work, return_exceptions=True)

    def _cut(self, name: str, gone: IntervalSet, stop: threading.Event) -> None:
        path, draft, checked = self._folder.path(name), self._folder.path(f"{DRAFT}{name}.cut"), -inf

        def no_room() -> NoRoomToCut:
            self._needed_bytes[name] = max(path.stat().st_size, 2 * draft.stat().st_size if draft.exists() else 0)
            return NoRoomToCut(name, self._needed_bytes[name])

        def checkpoint() -> None:
            nonlocal checked
            if stop.is_set():
                raise FrameloreError("it was stopped")
            if time.monotonic() - checked > DISK_CHECK_SECONDS:
                checked = time.monotonic()
                if self._folder.above_floor() < 0:
                    raise no_room()

        try:
            length = probe(path).duration
            kept = path.stat().st_size * (IntervalSet([(0, length)]) - gone).seconds / length
            if (needed := max(kept, self._needed_bytes.get(name, 0))) > self._folder.above_floor():
                raise NoRoomToCut(name, needed)
            if not cut(path, draft, gone, checkpoint):
                path.unlink()
            else:
                probe(draft)
                sync(draft)
                # One that was deleted meanwhile must not come back.
                if path.exists():
                    draft.replace(path)
            sync(path.parent)
            self._needed_bytes.pop(name, None)
        except (OSError, InputError, CannotCut) as error:
            if not path.exists():
                return
            if is_disk_full(error):
                raise no_room() from None
            cause = getattr(error, "strerror", None) or str(error).rpartition(f"{path.parent}/")[2].rstrip(".")
            advice = "Delete the upload to be rid of it."
            raise CannotCut(f"{STILL_HELD.format(name=name)}, and can't be rewritten: {cause}. {advice}") from None
        finally:
            with suppress(OSError):
                draft.unlink()
